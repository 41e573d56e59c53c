package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/proc"
	"github.com/lastcall/lastcall/internal/scope"
)

const (
	// unscheduledStep is the default for each step when no phase sets a limit.
	unscheduledStep = 15 * time.Second
	// termShare is the most that is held back from the first step for SIGTERM.
	termShare = 5 * time.Second
	// abortGrace is all that SIGTERM gets after an abort.
	abortGrace = time.Second
	// askerGrace lets a stop command finish after the program has gone.
	askerGrace = time.Second
	// lookEvery is the pace at which processes that are not our children are polled.
	lookEvery = 50 * time.Millisecond
)

// A shutdown takes one child through the steps of the stop.
type shutdown struct {
	*supervisor
	child   *proc.Process
	began   time.Time
	waiting atomic.Pointer[[]proc.Member] // for the app's status
}

func (s *supervisor) newShutdown(child *proc.Process) *shutdown {
	d := &shutdown{supervisor: s, child: child, began: time.Now()}
	d.waiting.Store(new([]proc.Member))
	s.scope.Ledger.Watch(func() (tally scope.Tally) {
		for _, m := range *d.waiting.Load() {
			tally.Running = append(tally.Running, d.item(m))
		}
		return tally
	})
	return d
}

// stop ends a running program and says whether that was clean.
func (s *supervisor) stop(child *proc.Process) error {
	d := s.newShutdown(child)
	first, _ := proc.ParseSignal(cmp.Or(s.cfg.Stop.Signal, "TERM")) // validated
	asks := s.cfg.Stop.URL != "" || len(s.cfg.Stop.Command) > 0 || first != syscall.SIGTERM
	if asks {
		if err := d.ask(first); err != nil {
			d.note(fmt.Sprintf("%v, so it was sent SIGTERM", err))
		}
	}
	if err := d.terminate(); err != nil {
		return err
	}
	if exit := child.Wait(); !exit.Success() && !exit.By(first) && !exit.By(syscall.SIGTERM) {
		return fmt.Errorf("while stopping, %w", s.exited(exit))
	}
	return nil
}

// endLeftovers ends whatever a program that has exited left running.
func (s *supervisor) endLeftovers(child *proc.Process) error { return s.newShutdown(child).terminate() }

// ask makes the configured request and waits for the program itself to exit.
func (d *shutdown) ask(sig syscall.Signal) error {
	limit := d.stepLimit(true)
	ctx, cancel := context.WithTimeout(d.scope.Work, limit)
	var asker sync.WaitGroup
	defer asker.Wait()
	defer cancel()

	var what string
	signalled := false
	answer := make(chan error, 1)
	switch stop := d.cfg.Stop; {
	case stop.URL != "":
		what = "stop URL"
		d.look() // descendants can be traced only while the program lives
		asker.Go(func() { answer <- request(ctx, http.MethodPost, stop.URL) })
	case len(stop.Command) > 0:
		what = "stop command"
		d.look()
		asker.Go(func() { answer <- d.runStopCommand(ctx) })
	default:
		what, signalled = proc.SignalName(sig), true
		answer <- d.signal(sig)
	}
	for {
		select {
		case err := <-answer:
			if err != nil && ctx.Err() == nil && !scope.Closed(d.child.Done()) {
				return fmt.Errorf("its %s failed (%v)", what, err)
			}
		case <-d.child.Done():
			// A wrapper script dies of the signal at once, while what it started drains.
			if signalled && d.child.Wait().By(sig) {
				d.awaitGone(ctx, limit)
			}
			defer time.AfterFunc(askerGrace, cancel).Stop()
			asker.Wait()
			return nil
		case <-ctx.Done():
			if d.scope.Work.Err() != nil {
				return fmt.Errorf("there was no time to wait for its %s", what)
			}
			return fmt.Errorf("it was still running %v after its %s", lastcall.Duration(limit), what)
		}
	}
}

func (d *shutdown) runStopCommand(ctx context.Context) error {
	cmd := d.command(d.cfg.Stop.Command)
	cmd.Env = append(cmd.Env, "LASTCALL_PID="+strconv.Itoa(d.child.PID()))
	exit, err := proc.Run(ctx, cmd, 0)
	if err == nil && !exit.Success() {
		return errors.New(exit.String())
	}
	return err
}

// terminate sends SIGTERM to what is left of the tree, and kills what outlasts it.
func (d *shutdown) terminate() error {
	defer d.waiting.Store(new([]proc.Member))
	if scope.Closed(d.child.Done()) {
		if d.gone() {
			return nil
		}
		d.note(fmt.Sprintf("it left %s running", list(*d.waiting.Load())))
	}
	sent := time.Now()
	if err := d.signal(syscall.SIGTERM); err != nil {
		return d.kill(fmt.Sprintf("SIGTERM could not be sent (%v)", err))
	}
	if d.awaitGone(d.scope.Work, d.stepLimit(false)) ||
		d.scope.Work.Err() != nil && d.awaitGone(context.Background(), min(abortGrace, d.stepLimit(false))) {
		return nil
	}
	return d.kill(fmt.Sprintf("still running %v after SIGTERM", lastcall.Duration(time.Since(sent))))
}

// signal sends sig to the tree before it lists the tree for the status, which is slow on a busy machine.
func (d *shutdown) signal(sig syscall.Signal) error {
	defer d.look()
	return d.child.SignalTree(sig)
}

func (d *shutdown) kill(why string) error {
	if d.gone() {
		return nil
	}
	victims := *d.waiting.Load()
	d.waiting.Store(new([]proc.Member))
	d.child.Kill()
	for _, m := range victims {
		d.scope.Ledger.Lose(d.item(m))
	}
	// A restart, or the next phase, may need the ports that they hold.
	d.awaitGone(d.scope.Cleanup, time.Second)
	d.scope.Logger.Warn("program killed", "processes", list(victims), "why", why)
	return fmt.Errorf("%w: killed %s: %s", lastcall.ErrCutOff, list(victims), why)
}

// stepLimit returns how long a step that starts now may last.
func (d *shutdown) stepLimit(leaveForTerm bool) time.Duration {
	schedule, ok := d.scope.Schedule()
	if !ok {
		return cmp.Or(d.cfg.Stop.Timeout, unscheduledStep)
	}
	left := max(time.Until(schedule.CancelAt), 0)
	if leaveForTerm {
		left -= min(termShare, left/3)
	}
	return min(left, cmp.Or(d.cfg.Stop.Timeout, left))
}

// awaitGone reports whether the whole tree ended within limit and before ctx did.
func (d *shutdown) awaitGone(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	select {
	case <-d.child.Done():
	case <-ctx.Done():
		return false
	}
	for !d.gone() {
		select {
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (d *shutdown) gone() bool {
	live := d.look()
	if len(live) == 0 { // the child may have died an instant ago, and not yet been collected
		select {
		case <-d.child.Done():
			return true
		case <-time.After(lookEvery):
		}
	}
	return false
}

func (d *shutdown) look() []proc.Member {
	live := d.child.Members()
	d.waiting.Store(&live)
	return live
}

func (d *shutdown) item(m proc.Member) scope.Open { return scope.Open{ID: m.String(), Began: d.began} }

// note records something about the stop that went less than well but lost nothing.
func (d *shutdown) note(text string) {
	d.scope.Logger.Warn("program did not stop by itself", "detail", text)
	d.scope.Note(text)
}

func list(members []proc.Member) string {
	const shown = 10
	var names []string
	for _, m := range members[:min(len(members), shown)] {
		names = append(names, m.String())
	}
	if more := len(members) - shown; more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return cmp.Or(strings.Join(names, ", "), "the program")
}
