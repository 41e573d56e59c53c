package proc

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

func processTable() []entry {
	dirs, _ := os.ReadDir("/proc")
	var table []entry
	for _, dir := range dirs {
		pid, err := strconv.Atoi(dir.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + dir.Name() + "/stat")
		if err != nil {
			continue // it has just ended
		}
		if e, ok := parseStat(pid, string(stat)); ok {
			table = append(table, e)
		}
	}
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
