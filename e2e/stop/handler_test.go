//go:build unix

package stop

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

// longLease outlasts these tests, so a row that moves was handed back.
const longLease = 5 * time.Minute

func answerAfter(delay time.Duration) func(receiver.Delivery) int {
	return func(d receiver.Delivery) int {
		d.Hold(delay)
		return http.StatusOK
	}
}

func TestAHandlerInFlightFinishesAndIsMarked(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		o := outbox.New(t, db, answerAfter(2*time.Second))
		o.Add(1, "hello")
		w := o.Start(outbox.Config{Budget: 10 * time.Second})
		o.Receiver.Wait(1)
		w.Stop()
		if o.Pending() != 0 {
			t.Error("the row was not marked before the exit")
		}
		if got := outbox.Service(w.Report(), "push").Counts; got != (lastcall.Counts{Finished: 1}) {
			t.Errorf("the report counts %+v, want one row finished", got)
		}
		o.Start(outbox.Config{}, "--until-empty").WantExit(0)
		o.AuditOnce()
	})
}

func TestRestartsCostARowNoAttempts(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		const restarts = 10
		gate := make(outbox.Gate)
		o := outbox.New(t, db, func(d receiver.Delivery) int {
			gate.Pass(d)
			return http.StatusOK
		})
		o.Add(1, "hello")
		// A shorter budget would leave the hand-back less than its full second.
		cfg := outbox.Config{Budget: 6 * time.Second, Lease: longLease, Task: []string{"attempts: 1"}}
		holder := o.Start(cfg)
		o.Receiver.Wait(1)
		for i := range restarts {
			peer := o.Start(cfg).Ready()
			holder.Stop()
			exited := time.Now()
			outbox.AtMost(t, "the peer's takeover", o.Receiver.Wait(i+2).Start.Sub(exited), time.Second)
			if got := outbox.Service(holder.Report(), "push").Counts; got != (lastcall.Counts{HandedBack: 1}) {
				t.Fatalf("restart %d: the report counts %+v, want one row handed back", i+1, got)
			}
			holder = peer
		}
		gate.Open()
		o.WaitPending(0)
		holder.Stop()
		if repeats := o.Audit(); repeats != restarts {
			t.Errorf("%d repeats after %d restarts", repeats, restarts)
		}
	})
}

func TestASecondSIGINTHandsBackAndStillRunsHooks(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		o := outbox.New(t, db, answerAfter(time.Minute))
		o.Add(1, "hello")
		backup := filepath.Join(t.TempDir(), "backup")
		w := o.Start(outbox.Config{
			Lease: longLease,
			Top:   []string{fmt.Sprintf("on_stop: [{name: backup, command: [touch, %q]}]", backup)},
		}).Ready()
		o.Receiver.Wait(1)
		w.Signal(syscall.SIGINT)
		w.WaitOutput("waiting for")
		asked := time.Now()
		w.Signal(syscall.SIGINT)
		w.WantExit(0)
		outbox.AtMost(t, "the abort", time.Since(asked), time.Second)

		if report := w.Report(); !report.Aborted || outbox.Service(report, "push").Counts != (lastcall.Counts{HandedBack: 1}) {
			t.Errorf("want an abort with one row handed back, got:\n%v", report)
		}
		if _, err := os.Stat(backup); err != nil {
			t.Errorf("the hook did not run: %v", err)
		}
		o.Start(outbox.Config{Lease: longLease})
		o.Receiver.Wait(2)
		o.Audit()
	})
}

const (
	stuckBudget = 3 * time.Second
	stuckLease  = 3 * time.Second
)

func stuckHandler() {
	p := outbox.OpenProgram()
	p.Main(stuckBudget, stuckLease, task.Config[outbox.Note]{
		Workers: 3,
		Timeout: time.Second,
		Handle: func(ctx context.Context, it task.Item[outbox.Note]) error {
			err := p.Send(ctx, it)
			if it.Value.Body == "stuck" {
				waitForALockThatIsNeverFreed()
			}
			return err
		},
	})
}

func TestAHandlerThatIgnoresCancellationIsNamedAndBlocksNothing(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		o := outbox.New(t, db, nil)
		o.Add(1, "stuck")
		o.Add(20, "before")
		p := o.StartProgram("stuck handler")
		p.WaitOutput("stuck")
		o.Add(20, "after")
		o.WaitPending(1)

		// While the handler lives its row is nobody else's, even past its timeout and a lease.
		cfg := outbox.Config{Lease: stuckLease, Task: []string{"attempts: 1"}}
		peer := o.Start(cfg).Ready()
		time.Sleep(stuckLease)
		asked := time.Now()
		p.Signal(syscall.SIGTERM)
		p.WantExit(3)
		outbox.AtMost(t, "the stop", time.Since(asked), stuckBudget)
		wantOutput(t, p, "abandoned", "waitForALockThatIsNeverFreed")

		if again := o.Receiver.WaitFor("1", 2); again.Start.Before(asked) {
			t.Error("the row went out again while its first handler was running")
		}
		o.WaitPending(0)
		peer.Stop()
		o.Audit()
	})
}
