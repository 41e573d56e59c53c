//go:build unix

package proc

import (
	"errors"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// sharesConsole says that a child can write to this process's own terminal.
const sharesConsole = true

// scanHeadStart is the longest that a signal to the group waits for a reading of the process table.
const scanHeadStart = 100 * time.Millisecond

var signals = map[string]syscall.Signal{
	"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT, "KILL": syscall.SIGKILL,
	"TERM": syscall.SIGTERM, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2, "WINCH": syscall.SIGWINCH,
}

func byConsoleEvent(Exit, syscall.Signal) bool { return false }

// An entry is one line of the system's process table.
type entry struct {
	identity
	parent, group int
	name          string
	zombie        bool
}

// An identity tells a process from a later one with the same id.
type identity struct {
	pid   int
	since uint64
}

// A tree is a process group and the descendants seen to have left it.
type tree struct {
	root  *os.Process
	pgid  int
	table func() []entry // processTable, unless a test needs a slow one

	mu     sync.Mutex // guards the fields below
	strays map[identity]bool
	closed bool // the group's id may now be someone else's
}

func startTree(cmd *exec.Cmd) (*tree, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setpgid = true
	dieWithParent(cmd.SysProcAttr)
	theGuard.ensure()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	theGuard.add(cmd.Process.Pid)
	return &tree{root: cmd.Process, pgid: cmd.Process.Pid, table: processTable}, nil
}

func (t *tree) signalRoot(sig syscall.Signal) error {
	if err := t.root.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (t *tree) signal(sig syscall.Signal) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil
	}
	return t.send(sig)
}

// send signals the group, and the descendants that have left it.
//
// Those can be traced only while their parents live, so the scan gets a head start. A slow scan
// must not use up the time that the group has to answer in, though. SIGKILL needs no such time.
func (t *tree) send(sig syscall.Signal) error {
	signalGroup := sync.OnceValue(func() error { return syscall.Kill(-t.pgid, sig) })
	if sig != syscall.SIGKILL {
		defer time.AfterFunc(scanHeadStart, func() { _ = signalGroup() }).Stop()
	}
	live := t.scan()
	err := signalGroup()
	for _, e := range live {
		if e.group != t.pgid {
			_ = syscall.Kill(e.pid, sig)
		}
	}
	if errors.Is(err, syscall.ESRCH) {
		return nil
	}
	return err
}

func (t *tree) members() []Member {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil
	}
	var members []Member
	for _, e := range t.scan() {
		members = append(members, Member{PID: e.pid, Name: e.name})
	}
	return members
}

// scan returns the tree's live processes. It remembers those outside the group,
// which cannot be traced once their parents are gone.
func (t *tree) scan() []entry {
	if len(t.strays) == 0 && errors.Is(syscall.Kill(-t.pgid, 0), syscall.ESRCH) {
		return nil // the usual case, at the cost of one system call
	}
	var found []entry
	others := map[int][]entry{} // by parent
	for _, e := range t.table() {
		switch {
		case e.zombie:
		case e.group == t.pgid || t.strays[e.identity]:
			found = append(found, e)
		default:
			others[e.parent] = append(others[e.parent], e)
		}
	}
	t.strays = map[identity]bool{}
	for i := 0; i < len(found); i++ {
		found = append(found, others[found[i].pid]...)
		if found[i].group != t.pgid {
			t.strays[found[i].identity] = true
		}
	}
	return found
}

func (t *tree) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.send(syscall.SIGKILL)
	t.closed = true
	theGuard.remove(t.pgid)
}
