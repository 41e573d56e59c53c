// Package process builds real programs, runs them, signals them and keeps what
// they print.
package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
)

// Process is a started program. It leads a process group of its own, which is
// killed when the test ends. A test that fails logs the end of its output.
type Process struct {
	PID int

	t      testing.TB
	cmd    *exec.Cmd
	name   string
	output string // a file, so that a child that outlives the program holds no pipe open
	done   chan struct{}
	ended  time.Time // set before done is closed
}

// Start starts cmd. Its standard output and error, unless set, go to [Process.Output].
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	out, err := os.CreateTemp(t.TempDir(), "output")
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = out
	}
	if cmd.Stderr == nil {
		cmd.Stderr = out
	}
	isolate(cmd)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p := &Process{PID: cmd.Process.Pid, t: t, cmd: cmd, output: out.Name(), done: make(chan struct{})}
	p.name = fmt.Sprintf("%s (pid %d)", filepath.Base(cmd.Path), p.PID)
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		p.ended = time.Now()
		close(p.done)
	}()
	t.Cleanup(p.cleanUp)
	return p
}

// Run runs cmd to its end and returns its output and exit code.
func Run(t testing.TB, cmd *exec.Cmd) (output string, code int) {
	t.Helper()
	p := Start(t, cmd)
	code = p.Wait()
	return p.Output(), code
}

func (p *Process) cleanUp() {
	// Once a process has been gone for a while, its id may be someone else's.
	if !p.Exited() || time.Since(p.ended) < 10*time.Second {
		_ = signalGroup(p.cmd.Process, os.Kill)
	}
	<-p.done
	out := p.Output()
	if strings.Contains(out, "WARNING: DATA RACE") {
		p.t.Errorf("%s has a data race", p.name)
	}
	if p.t.Failed() && out != "" {
		p.t.Logf("%s, %v, printed:\n%s", p.name, p.cmd.ProcessState, out[max(0, len(out)-6000):])
	}
}

// Signal sends sig to the process alone.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		p.t.Fatalf("sending %v to %s: %v", sig, p.name, err)
	}
}

// SignalGroup sends sig to the whole process group, as a terminal does on Ctrl+C.
func (p *Process) SignalGroup(sig os.Signal) {
	p.t.Helper()
	if err := signalGroup(p.cmd.Process, sig); err != nil {
		p.t.Fatalf("sending %v to the group of %s: %v", sig, p.name, err)
	}
}

// Kill is kill -9 of the process alone. It returns once the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.done
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Ended waits as [Process.Wait] does, and returns when the process ended.
func (p *Process) Ended() time.Time {
	p.t.Helper()
	p.Wait()
	return p.ended
}

// Wait returns the exit code, or -1 if a signal ended the process. It fails the
// test after [testenv.Patience].
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(testenv.Patience):
		p.t.Fatalf("%s is still running after %v", p.name, testenv.Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// WantExit waits for the process and fails the test unless it exits with code.
func (p *Process) WantExit(code int) {
	p.t.Helper()
	if p.Wait() != code {
		p.t.Fatalf("%s ended with %v, want exit status %d", p.name, p.cmd.ProcessState, code)
	}
}

// Output returns all that the process has printed so far.
func (p *Process) Output() string {
	out, err := os.ReadFile(p.output)
	if err != nil {
		p.t.Errorf("reading the output of %s: %v", p.name, err)
	}
	return string(out)
}

// WaitOutput waits until the process has printed text, and fails the test if it
// ends without doing so.
func (p *Process) WaitOutput(text string) {
	p.t.Helper()
	testenv.Eventually(p.t, fmt.Sprintf("%s to print %q", p.name, text), func() bool {
		p.t.Helper()
		exited := p.Exited()
		found := strings.Contains(p.Output(), text)
		if exited && !found {
			p.t.Fatalf("%s ended without printing %q", p.name, text)
		}
		return found
	})
}
