// Package proc runs child processes as trees that can be signalled, listed and
// killed whole, and that do not outlive this process.
//
// On Unix a tree is a process group, plus any descendant that left the group
// while its parent could still be traced. A Ctrl+C at the terminal does not
// reach it. If this process is killed, one small guard process kills every
// group; see guard_unix.go for the limits.
//
// On Windows a tree is a Job Object with a hidden console of its own, and the
// kernel ends it when this process ends.
package proc

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Process is a started child and everything it starts. Its methods are safe
// for concurrent use. Call Close when done with it, however it ended.
type Process struct {
	pid     int
	tree    *tree
	streams streams
	done    chan struct{}
	exit    Exit // set before done is closed
	closing sync.Once
}

// Exit says how a child ended.
type Exit struct {
	Code   int            // -1 if a signal ended it
	Signal syscall.Signal // 0 unless a signal ended it
}

// Success reports whether the child exited with code 0.
func (e Exit) Success() bool { return e == Exit{} }

// By reports whether sig ended the child, directly or in the way shells and the
// JVM report it: as exit code 128 + sig.
func (e Exit) By(sig syscall.Signal) bool {
	return e.Signal == sig || e.Code == 128+int(sig) || byConsoleEvent(e, sig)
}

func (e Exit) String() string {
	if e.Signal != 0 {
		return "signal " + SignalName(e.Signal)
	}
	return fmt.Sprintf("exit code %d", e.Code)
}

// A Member is a live process in a tree.
type Member struct {
	PID  int
	Name string // the executable's name; never the arguments, which may hold secrets
}

func (m Member) String() string { return fmt.Sprintf("%s (pid %d)", m.Name, m.PID) }

// Start starts cmd, which must come from exec.Command and not CommandContext,
// and takes it over: do not call cmd.Wait. The variables that a service manager
// meant for this process alone are removed from the child's environment.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{done: make(chan struct{})}
	cmd.Env = slices.DeleteFunc(cmd.Environ(), managerVariable)
	err := p.streams.connect(cmd)
	if err == nil {
		started := make(chan error)
		go p.own(cmd, started)
		err = <-started
	}
	if err != nil {
		p.streams.abandon()
		return nil, explain(cmd, err)
	}
	p.streams.begin()
	return p, nil
}

// own starts the child and waits for it, on one thread throughout, because
// Linux sends the parent-death signal when the forking thread ends.
func (p *Process) own(cmd *exec.Cmd, started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var err error
	if p.tree, err = startTree(cmd); err != nil {
		started <- err
		return
	}
	p.pid = cmd.Process.Pid
	started <- nil

	_ = cmd.Wait() // every stream is a file, so the state says it all
	p.exit = Exit{Code: cmd.ProcessState.ExitCode()}
	if cmd.ProcessState != nil {
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			p.exit.Signal = status.Signal()
		}
	}
	close(p.done)
}

// Run starts cmd, waits for it, and kills whatever it left running. When ctx
// ends first, the tree gets SIGTERM and, after grace, is killed; a grace of 0
// kills at once.
//
// The error is nil if the child ended by itself, whatever its Exit. Otherwise it
// is ctx's error or the reason the child did not start.
func Run(ctx context.Context, cmd *exec.Cmd, grace time.Duration) (Exit, error) {
	if err := ctx.Err(); err != nil {
		return Exit{Code: -1}, err
	}
	p, err := Start(cmd)
	if err != nil {
		return Exit{Code: -1}, err
	}
	defer p.Close()
	select {
	case <-p.done:
		return p.exit, nil
	case <-ctx.Done():
	}
	if grace > 0 && p.SignalTree(syscall.SIGTERM) == nil {
		select {
		case <-p.done:
		case <-time.After(grace):
		}
	}
	p.Kill()
	return p.Wait(), ctx.Err()
}

// PID returns the child's process id.
func (p *Process) PID() int { return p.pid }

// Done is closed when the child itself has exited. Its descendants may still
// run, and its output is complete only after Close.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait blocks until Done and says how the child ended.
func (p *Process) Wait() Exit {
	<-p.done
	return p.exit
}

// Signal sends sig to the child alone, as a container runtime does. On Windows
// it is the same as SignalTree.
func (p *Process) Signal(sig syscall.Signal) error { return p.tree.signalRoot(sig) }

// SignalTree sends sig to the whole tree. On Windows SIGINT and SIGTERM are both
// sent as Ctrl+C, SIGKILL kills, and any other signal is an error.
func (p *Process) SignalTree(sig syscall.Signal) error { return p.tree.signal(sig) }

// Kill kills the whole tree, without waiting for it to die.
func (p *Process) Kill() { _ = p.tree.signal(syscall.SIGKILL) }

// Members lists the tree's live processes: after Done, the child's leftovers.
// It reads the system's process table, so it is too slow to call for every item.
func (p *Process) Members() []Member { return p.tree.members() }

// Close kills what is left of the tree, waits for the child and for its output
// to be copied, and frees the tree's resources.
func (p *Process) Close() {
	p.closing.Do(func() {
		select {
		case <-p.done:
		default:
			p.Kill()
			<-p.done
		}
		p.tree.close()
		p.streams.finish()
	})
}

// managerVariable reports whether a NAME=value entry is part of systemd's
// conversation with this process.
func managerVariable(entry string) bool {
	switch name, _, _ := strings.Cut(entry, "="); name {
	case "NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID",
		"LISTEN_FDS", "LISTEN_PID", "LISTEN_PIDFDID", "LISTEN_FDNAMES":
		return true
	}
	return false
}
