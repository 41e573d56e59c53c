package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// processTable reads the highest ids first. Those are mostly the youngest processes,
// so a tree's own are seen early, while a signal may still be waiting.
func processTable() []entry {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	var table []entry
	for _, name := range slices.Backward(names) {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + name + "/stat")
		if err != nil {
			continue // it has just ended
		}
		if e, ok := parseStat(pid, string(stat)); ok {
			table = append(table, e)
		}
	}
	slices.Reverse(table)
	return table
}

// parseStat reads the format of proc_pid_stat(5). The name stands in brackets
// and may itself hold brackets and spaces.
func parseStat(pid int, stat string) (entry, bool) {
	const state, parent, group, threads, since = 0, 1, 2, 17, 19
	open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	if open < 0 || end < open || len(fields) <= since {
		return entry{}, false
	}
	e := entry{name: stat[open+1 : end]}
	// A process whose first thread has ended shows as a zombie while others run.
	e.zombie = fields[state] == "X" || fields[state] == "Z" && (fields[threads] == "1" || fields[threads] == "0")
	e.pid = pid
	e.parent, _ = strconv.Atoi(fields[parent])
	e.group, _ = strconv.Atoi(fields[group])
	e.since, _ = strconv.ParseUint(fields[since], 10, 64)
	return e, true
}
