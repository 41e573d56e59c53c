// Package program runs someone else's program, such as a JVM, as a service.
//
// It starts the program, waits until it is ready, and restarts it by policy. At
// the stop it takes these steps, all inside the phase's share of the budget,
// until the program and everything it started are gone:
//
//	ask (URL, command or signal) ──▶ SIGTERM ──▶ kill the whole tree
//
// A program that ends by a signal it was sent, like a JVM with code 143, has
// stopped cleanly. A kill is reported as [lastcall.ErrCutOff], naming each process.
//
// The tree is a process group on Unix and a Job Object on Windows. It is killed
// too if this process is; docs/programs.md gives the limits.
package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/logfile"
	"github.com/lastcall/lastcall/internal/proc"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/trait"
)

const (
	logMiB   = 10
	logsKept = 5
	// healthyRun is how long a program must last for its restarts to be forgotten.
	healthyRun = 10 * time.Second
	// signalSkew is how much sooner than this process a program may hear a signal sent to both.
	signalSkew = 500 * time.Millisecond
)

type traits = trait.Set

// Program is a [lastcall.Service] that runs a child program. Wrap it in
// [lastcall.Job] if it is meant to finish.
type Program struct {
	traits
	cfg Config
}

// New returns a program. It starts nothing; faults in cfg come back from Run.
func New(cfg Config) *Program {
	if cfg.Name == "" && len(cfg.Command) > 0 {
		cfg.Name = filepath.Base(cfg.Command[0])
	}
	cfg.Name = cmp.Or(cfg.Name, "program")
	return &Program{trait.New(trait.Values{Validate: cfg.Validate}), cfg}
}

// Name returns the name from the config.
func (p *Program) Name() string { return p.cfg.Name }

// Run runs the program until ctx ends or it exits for good. Nothing of its tree
// is left running when Run returns.
func (p *Program) Run(ctx context.Context) error {
	if err := p.cfg.Validate(); err != nil {
		return err
	}
	s := &supervisor{cfg: p.cfg, scope: scope.From(ctx), stdout: os.Stdout, stderr: os.Stderr}
	if p.cfg.Log != "" {
		log, err := logfile.Open(p.cfg.Log, logMiB, logsKept)
		if err != nil {
			return &lastcall.ConfigError{Field: "Log", Problem: fmt.Sprintf("cannot write %s: %v; choose a file that this account may write", p.cfg.Log, err)}
		}
		defer log.Close()
		s.stdout, s.stderr = log, log
	}
	policy := lastcall.RestartPolicy{ResetAfter: healthyRun}
	switch p.cfg.Restart {
	case Always:
		policy.MaxRestarts = -1
	case OnFailure:
	default:
		return s.runOnce(ctx)
	}
	err := lastcall.Restart(lastcall.Job(s), policy).Run(ctx)
	return cmp.Or(s.fatal, err)
}

// A supervisor holds what lasts across a program's restarts.
type supervisor struct {
	cfg            Config
	scope          *scope.Scope
	stdout, stderr io.Writer
	wasReady       bool
	fatal          error // ended the restarts early
}

func (s *supervisor) Name() string { return s.cfg.Name }

// Run is one life of the program as lastcall.Restart sees it: nil means "do not restart".
func (s *supervisor) Run(ctx context.Context) error {
	err := s.runOnce(ctx)
	switch {
	case errors.Is(err, errNotReady) && !s.wasReady: // more tries would only hold up the failed start
		s.fatal = err
		return nil
	case err == nil && s.cfg.Restart == Always && !s.stopping():
		return s.exited(proc.Exit{})
	}
	return err
}

func (s *supervisor) runOnce(ctx context.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if s.probes() && s.probe(ctx) == nil {
		s.scope.Logger.Warn("something already answers the readiness check; is another copy of the program running?")
	}
	child, err := proc.Start(s.command(s.cfg.Command))
	if err != nil {
		return err
	}
	defer child.Close()
	s.scope.Logger.Info("program started", "pid", child.PID())

	if err := s.awaitReady(ctx, child); err != nil {
		if stopErr := s.stop(child); stopErr != nil {
			s.scope.Logger.Warn("program did not stop cleanly", "error", stopErr)
		}
		return err
	}
	select {
	case <-child.Done():
		return s.afterExit(child)
	case <-ctx.Done():
		if err := s.stop(child); err != nil {
			return err
		}
		return ctx.Err()
	}
}

// afterExit judges an exit that was not asked for, and clears up after it.
func (s *supervisor) afterExit(child *proc.Process) error {
	exit, left := child.Wait(), child.Members()
	signalled := exit.By(syscall.SIGTERM) || exit.By(syscall.SIGINT)
	if signalled {
		select {
		case <-s.scope.Stopping:
		case <-time.After(signalSkew):
		}
	}
	stopErr := s.endLeftovers(child)
	switch {
	case s.stopping() && signalled:
		return cmp.Or(stopErr, context.Canceled)
	case s.stopping() && exit.Success():
		return stopErr
	case !exit.Success():
		return s.exited(exit)
	case len(left) > 0:
		return fmt.Errorf("it exited and left %s behind, now stopped: if it puts itself in the background, use its foreground mode", list(left))
	}
	s.scope.Logger.Info("program exited", "code", 0)
	return nil
}

func (s *supervisor) exited(exit proc.Exit) error {
	return fmt.Errorf("the program ended with %v%s", exit, s.seeLog())
}

func (s *supervisor) seeLog() string {
	if s.cfg.Log == "" {
		return ""
	}
	return "; its output is in " + s.cfg.Log
}

func (s *supervisor) stopping() bool { return scope.Closed(s.scope.Stopping) }

// command prepares argv to run with the program's folder, environment and output.
func (s *supervisor) command(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.cfg.Dir, s.stdout, s.stderr
	cmd.Env = cmd.Environ()
	for name, value := range s.cfg.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}
