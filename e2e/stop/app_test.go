//go:build unix

package stop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/internal/testenv"
)

// say prints an event for [events] to find.
func say(event string) { fmt.Println("event: " + event) }

func events(p *process.Process) (said []string) {
	for line := range strings.Lines(p.Output()) {
		if event, ok := strings.CutPrefix(line, "event: "); ok {
			said = append(said, strings.TrimSpace(event))
		}
	}
	return said
}

func wantEvents(t *testing.T, p *process.Process, want ...string) {
	t.Helper()
	if got := events(p); !slices.Equal(got, want) {
		t.Errorf("events:\n got %q\nwant %q", got, want)
	}
}

func wantOutput(t *testing.T, p *process.Process, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.Output(), text) {
			t.Errorf("the output does not mention %q", text)
		}
	}
}

// step is a service that tells of its start and its stop. A slow one gets ready
// only after the stop was asked for, which is too late to count.
type step struct {
	name string
	slow bool
}

func (s step) Name() string { return s.name }

func (s step) Run(ctx context.Context) error {
	say("start " + s.name)
	if s.slow {
		<-lastcall.Stopping(ctx)
	}
	lastcall.Ready(ctx)
	<-ctx.Done()
	say("stop " + s.name)
	return nil
}

var steps = []string{"cache", "queue", "api"}

func slowStart() {
	app := lastcall.New(lastcall.Config{})
	app.Add(lastcall.OnStop("backup", func(context.Context) error { say("backup"); return nil }))
	for _, name := range steps {
		app.Add(step{name, name == os.Args[1]})
	}
	go func() {
		<-app.Started()
		say("ready")
	}()
	host.Main(app)
}

func TestSIGTERMDuringStartUpUnwindsWhatStarted(t *testing.T) {
	t.Parallel()
	for i, slow := range steps {
		t.Run(slow, func(t *testing.T) {
			t.Parallel()
			p := process.Start(t, process.Self(t, "slow start", slow))
			p.WaitOutput("start " + slow)
			p.Signal(syscall.SIGTERM)
			p.WantExit(0)

			var want []string
			for _, name := range steps[:i+1] {
				want = append(want, "start "+name)
			}
			for _, name := range slices.Backward(steps[:i+1]) {
				want = append(want, "stop "+name)
			}
			wantEvents(t, p, want...)
		})
	}
}

// The command has steps of its own before the app's: it reads its file, connects and checks the table.
func TestSIGTERMAsTheCommandStartsIsACleanStop(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		o := outbox.New(t, db, nil)
		o.Add(500, "hello")
		for delay := 100 * time.Microsecond; delay < 100*time.Millisecond; delay *= 2 {
			w := o.Start(outbox.Config{})
			w.WaitOutput("lastcall") // its first line; until then the signal's default action holds
			time.Sleep(delay)
			w.Stop()
		}
		o.Start(outbox.Config{}, "--until-empty").WantExit(0)
		o.WaitPending(0)
		o.AuditOnce()
	})
}

const hangingBudget = 4 * time.Second

func waitForALockThatIsNeverFreed() { time.Sleep(time.Hour) }

func hangingPhase() {
	app := lastcall.New(lastcall.Config{Budget: hangingBudget})
	app.Add(lastcall.OnStop("backup", func(ctx context.Context) error { say("backup"); return ctx.Err() }))
	app.Add(lastcall.Func("indexer", func(ctx context.Context) error {
		<-lastcall.Finishing(ctx).Done()
		say("indexer cancelled")
		waitForALockThatIsNeverFreed()
		return nil
	}))
	app.Add(step{name: "api"})
	host.Main(app)
}

func TestAHangingPhaseIsNamedAndTheNextStillRuns(t *testing.T) {
	t.Parallel()
	p := process.Start(t, process.Self(t, "hanging phase"))
	p.WaitOutput("ready")
	asked := time.Now()
	p.Signal(syscall.SIGTERM)
	p.WantExit(3)
	outbox.AtMost(t, "the stop", time.Since(asked), hangingBudget)
	wantEvents(t, p, "start api", "stop api", "indexer cancelled", "backup")
	wantOutput(t, p, "waiting for", "abandoned", "waitForALockThatIsNeverFreed")
}

func failingService() {
	s := lastcall.Func("feed", func(context.Context) error {
		say("run")
		switch os.Args[1] {
		case "fails":
			return errors.New("the feed is closed")
		case "panics":
			panic("the feed is corrupt")
		}
		return nil
	})
	if os.Args[1] != "returns" {
		s = lastcall.Restart(s, lastcall.RestartPolicy{MaxRestarts: 2, MinDelay: time.Millisecond})
	}
	app := lastcall.New(lastcall.Config{})
	app.Add(step{name: "cache"})
	app.Add(s)
	host.Main(app)
}

func TestAServiceThatEndsUnaskedStopsTheApp(t *testing.T) {
	t.Parallel()
	for how, want := range map[string]struct {
		runs  int
		cause string
	}{
		"fails":   {3, "the feed is closed"},
		"panics":  {3, "the feed is corrupt"},
		"returns": {1, "returned before the stop"},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			p := process.Start(t, process.Self(t, "failing service", how))
			p.WantExit(1)
			wantEvents(t, p, slices.Concat([]string{"start cache"}, slices.Repeat([]string{"run"}, want.runs), []string{"stop cache"})...)
			wantOutput(t, p, want.cause)
		})
	}
}
