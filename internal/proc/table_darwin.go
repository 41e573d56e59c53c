package proc

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func dieWithParent(*syscall.SysProcAttr) {}

func processTable() []entry {
	const zombie = 5 // SZOMB in sys/proc.h
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]entry, len(all))
	for i := range all {
		p := &all[i]
		table[i] = entry{
			identity: identity{pid: int(p.Proc.P_pid), since: uint64(p.Proc.P_starttime.Nano())},
			parent:   int(p.Eproc.Ppid),
			group:    int(p.Eproc.Pgid),
			name:     unix.ByteSliceToString(p.Proc.P_comm[:]),
			zombie:   p.Proc.P_stat == zombie,
		}
	}
	return table
}
