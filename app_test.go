package lastcall_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/internal/trait"
)

// bench is an app on fake time, with a record of what its services did and when.
type bench struct {
	*lastcall.App
	t     *testing.T
	began time.Time
	// thaw releases services that hang, once the test has its answer.
	thaw chan struct{}

	mu     sync.Mutex
	events []string
	log    bytes.Buffer
}

func withApp(t *testing.T, cfg lastcall.Config, test func(*bench)) {
	t.Helper()
	faketime.Test(t, func(t *testing.T) {
		b := &bench{t: t, began: time.Now(), thaw: make(chan struct{})}
		defer close(b.thaw)
		cfg.Logger = slog.New(slog.NewTextHandler(b, nil))
		b.App = lastcall.New(cfg)
		test(b)
	})
}

func (b *bench) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.log.Write(p)
}

func (b *bench) note(event string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.events = append(b.events, fmt.Sprintf("%s@%v", event, time.Since(b.began)))
}

func (b *bench) want(events string) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if got := strings.Join(b.events, " "); got != events {
		b.t.Errorf("events:\n got %s\nwant %s", got, events)
	}
}

// run runs the app, stops it after d unless d is 0, and checks the exit code and the error against each other.
func (b *bench) run(d time.Duration, code int) error {
	b.t.Helper()
	if d > 0 {
		defer time.AfterFunc(d, func() { b.Stop("test") }).Stop()
	}
	err := b.Run(context.Background())
	if b.Report().ExitCode != code || (err == nil) != (code == 0) ||
		errors.Is(err, lastcall.ErrConfig) != (code == 2) || errors.Is(err, lastcall.ErrCutOff) != (code == 3) {
		b.t.Errorf("want exit code %d, got %v and\n%v", code, err, b.Report())
	}
	return err
}

type service struct {
	trait.Set
	name string
	run  func(context.Context) error
}

func (s service) Name() string                  { return s.name }
func (s service) Run(ctx context.Context) error { return s.run(ctx) }

// plain takes a second to start and a second to stop.
func (b *bench) plain(name string) service {
	return service{name: name, run: func(ctx context.Context) error {
		b.note("+" + name)
		select {
		case <-time.After(time.Second):
			lastcall.Ready(ctx)
		case <-ctx.Done():
		}
		<-ctx.Done()
		time.Sleep(time.Second)
		b.note("-" + name)
		return ctx.Err()
	}}
}

func (b *bench) hook(name string) func(context.Context) error {
	return func(ctx context.Context) error { b.note(name); return ctx.Err() }
}

type closer func()

func (c closer) Close() error { c(); return nil }

func (b *bench) closer(name string) lastcall.Service {
	return lastcall.Closer(name, closer(func() { b.note(name) }))
}

func (b *bench) hangForEver(ctx context.Context) error {
	lastcall.Begin(ctx, "row 7")
	<-lastcall.Finishing(ctx).Done()
	b.note("cancelled")
	<-b.thaw
	return nil
}

func TestPhasesStartInOrderAndStopInReverse(t *testing.T) {
	withApp(t, lastcall.Config{LameDuck: 3 * time.Second}, func(b *bench) {
		admin := b.plain("admin")
		admin.Set = trait.New(trait.Values{Outermost: true})
		b.Add(b.closer("db"))
		b.Add(lastcall.OnStop("backup", b.hook("backup")), lastcall.OnStart("migrate", b.hook("migrate")))
		b.Add(b.plain("a"))
		b.Add(b.plain("b"), admin)
		time.AfterFunc(11*time.Second, func() {
			s := b.Status()
			b.note(fmt.Sprint(s.State, ",", s.Ready))
		})
		_ = b.run(10*time.Second, 0)
		b.want("+admin@0s migrate@1s +a@1s +b@2s lame_duck,false@11s -b@14s -a@15s backup@15s db@15s -admin@16s")
	})
}

func TestStopDuringStartUpUnwindsWhatStarted(t *testing.T) {
	withApp(t, lastcall.Config{LameDuck: 3 * time.Second}, func(b *bench) {
		b.Add(lastcall.OnStop("backup", b.hook("backup")))
		b.Add(b.plain("a"))
		b.Add(b.plain("b"))
		b.Add(b.plain("c"), b.closer("late"))
		_ = b.run(1500*time.Millisecond, 0)
		b.want("+a@0s +b@1s late@1.5s -b@2.5s -a@3.5s")
		select {
		case <-b.Started():
			t.Error("readiness was reported")
		default:
		}
	})
}

func TestHungPhaseIsAbandonedAndNamed(t *testing.T) {
	withApp(t, lastcall.Config{Budget: 20 * time.Second}, func(b *bench) {
		b.Add(lastcall.OnStop("backup", b.hook("backup"))).Reserve = 5 * time.Second
		b.Add(lastcall.Func("stuck", b.hangForEver))
		_ = b.run(time.Second, 3)
		b.want("cancelled@15s backup@16s")

		stuck := b.Report().Phases[0].Services[0]
		if stuck.State != lastcall.StateAbandoned || stuck.Lost != 1 || !strings.Contains(stuck.Stack, "hangForEver") ||
			len(stuck.Items) != 1 || stuck.Items[0] != (lastcall.Item{ID: "row 7", State: lastcall.StateAbandoned, Age: lastcall.Duration(16 * time.Second)}) {
			t.Errorf("report: %+v", stuck)
		}
		if log := b.log.String(); !strings.Contains(log, `msg="waiting for" service=stuck time_left=14s items=1 oldest="row 7 (2s)"`) {
			t.Errorf("the log does not say what the stop waited for:\n%s", log)
		}
	})
}

func TestPhaseTimeoutBoundsItsStop(t *testing.T) {
	withApp(t, lastcall.Config{}, func(b *bench) {
		b.Add(b.closer("db"))
		b.Add(lastcall.Func("stuck", b.hangForEver)).Timeout = 2 * time.Second
		_ = b.run(time.Second, 3)
		b.want("cancelled@2.5s db@3s")
	})
}

func TestAbortCancelsWorkButNotHooks(t *testing.T) {
	withApp(t, lastcall.Config{LameDuck: 10 * time.Second}, func(b *bench) {
		b.Add(lastcall.OnStop("backup", func(ctx context.Context) error {
			time.Sleep(3 * time.Second)
			return b.hook("backup")(ctx)
		}))
		b.Add(lastcall.Func("worker", func(ctx context.Context) error {
			defer lastcall.Begin(ctx, "row").End(lastcall.HandedBack)
			<-lastcall.Finishing(ctx).Done()
			return b.hook("cancelled")(ctx)
		}))
		time.AfterFunc(2*time.Second, func() { b.Abort("again") })
		_ = b.run(time.Second, 0)
		b.want("cancelled@2s backup@5s")
		if r := b.Report(); !r.Aborted || r.Reason != "test" || r.HandedBack != 1 || r.Phases[0].Services[0].Items[0].State != lastcall.StateCancelled {
			t.Errorf("report: %+v", r)
		}
	})
}

func TestHookCutShortIsNotClean(t *testing.T) {
	withApp(t, lastcall.Config{Budget: 10 * time.Second}, func(b *bench) {
		b.Add(lastcall.OnStop("backup", func(ctx context.Context) error {
			deadline, _ := ctx.Deadline()
			<-ctx.Done()
			b.note(fmt.Sprint(deadline.Sub(b.began)))
			return ctx.Err()
		}))
		_ = b.run(time.Second, 3)
		b.want("10s@10s")
	})
}

func TestEveryEarlyEndIsAFailure(t *testing.T) {
	for name, run := range map[string]func(context.Context) error{
		"returned before the stop": func(context.Context) error { return nil },
		"context canceled":         func(context.Context) error { return context.Canceled },
		"panic: boom":              func(context.Context) error { panic("boom") },
		"exited without returning": func(context.Context) error { runtime.Goexit(); return nil },
	} {
		withApp(t, lastcall.Config{}, func(b *bench) {
			b.Add(lastcall.Func("stuck", b.hangForEver)) // a failure outranks the work this cuts off
			b.Add(lastcall.Func("bad", run))
			if err := b.run(0, 1); !strings.Contains(fmt.Sprint(err), name) {
				t.Errorf("error = %v, want %q", err, name)
			}
		})
	}
}

func TestFailureBesideACancellationIsNotClean(t *testing.T) {
	full := errors.New("disk full")
	for _, c := range []struct {
		err  error
		code int
	}{
		{errors.Join(context.Canceled, nil), 0},
		{errors.Join(context.Canceled, fmt.Errorf("read: %w", context.Canceled)), 0},
		{fmt.Errorf("%w: %w", errors.New("fetch ended"), context.Canceled), 0},
		{errors.Join(context.Canceled, full), 1},
		{fmt.Errorf("flush: %w", errors.Join(full, context.Canceled)), 1},
	} {
		withApp(t, lastcall.Config{}, func(b *bench) {
			b.Add(lastcall.Func("writer", func(ctx context.Context) error { <-ctx.Done(); return c.err }))
			if err := b.run(time.Second, c.code); errors.Is(err, full) != (c.code == 1) {
				t.Errorf("returning %q: Run's error = %v", c.err, err)
			}
		})
	}
}

func TestEarlyCutOffAloneIsAFailure(t *testing.T) {
	withApp(t, lastcall.Config{}, func(b *bench) {
		b.Add(lastcall.Func("early", func(context.Context) error { return lastcall.ErrCutOff }))
		_ = b.run(0, 1)
	})
}

func TestStartTimeoutNamesWhoIsNotReady(t *testing.T) {
	withApp(t, lastcall.Config{}, func(b *bench) {
		b.Add(b.plain("fine"), service{name: "mute", run: func(ctx context.Context) error { <-ctx.Done(); return nil }})
		if err := b.run(0, 1); !strings.Contains(fmt.Sprint(err), "not ready after 1m0s: mute ") {
			t.Errorf("error = %v", err)
		}
	})
}

func TestJobs(t *testing.T) {
	job := func(d time.Duration) lastcall.Service {
		return lastcall.Job(lastcall.Func(d.String(), func(ctx context.Context) error {
			select {
			case <-time.After(d):
			case <-ctx.Done():
			}
			return ctx.Err()
		}))
	}
	withApp(t, lastcall.Config{}, func(b *bench) {
		b.Add(job(0), job(5*time.Second))
		b.Add(b.plain("a"))
		_ = b.run(0, 0)
		b.want("+a@0s -a@6s")
	})
	withApp(t, lastcall.Config{}, func(b *bench) {
		b.Add(job(time.Hour))
		_ = b.run(time.Second, 1)
	})
}

func TestRestartBacksOffAndGivesUp(t *testing.T) {
	flaky := func(b *bench) lastcall.Service {
		return lastcall.Restart(lastcall.Func("flaky", func(context.Context) error {
			b.note("run")
			panic("boom")
		}), lastcall.RestartPolicy{MaxRestarts: 3, MinDelay: time.Second, MaxDelay: 3 * time.Second})
	}
	withApp(t, lastcall.Config{}, func(b *bench) {
		b.Add(flaky(b))
		_ = b.run(0, 1)
		b.want("run@0s run@1s run@3s run@6s")
	})
	withApp(t, lastcall.Config{LameDuck: 10 * time.Second}, func(b *bench) {
		b.Add(flaky(b))
		_ = b.run(2*time.Second, 0)
		b.want("run@0s run@1s")
	})
}

func TestConfigFaultsComeAtOnceAndClosersStillRun(t *testing.T) {
	withApp(t, lastcall.Config{Budget: 5 * time.Second, LameDuck: 5 * time.Second}, func(b *bench) {
		b.Add(b.closer("db")).Timeout = -1
		b.Add(b.plain("a"), nil, lastcall.Restart(lastcall.Func("empty", nil), lastcall.RestartPolicy{MinDelay: -1}))
		err := b.run(0, 2)
		for _, want := range []string{"Phase.Timeout", "nil service", "empty: ", "made from nil", "RestartPolicy", "fill the budget"} {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("error lacks %q: %v", want, err)
			}
		}
		b.want("db@0s")
	})
}

type blockedWriter chan struct{}

func (w blockedWriter) Write(p []byte) (int, error) { <-w; return len(p), nil }

func TestBlockedLoggerDoesNotHoldTheStop(t *testing.T) {
	blocked := make(blockedWriter)
	defer close(blocked)
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.NewTextHandler(blocked, nil))})
	ctx, cancel := context.WithCancel(t.Context())
	app.Add(lastcall.Func("quick", func(ctx context.Context) error { cancel(); <-ctx.Done(); return nil }))
	if err := app.Run(ctx); err != nil {
		t.Error(err)
	}
	if app.Run(ctx) == nil {
		t.Error("a second Run succeeded")
	}
}

func TestDeferRunsEvenIfItsPhaseNeverStarted(t *testing.T) {
	withApp(t, lastcall.Config{}, func(b *bench) {
		b.Add(lastcall.OnStart("migrate", func(context.Context) error { return errors.New("no database") }))
		b.Add(lastcall.Defer("pool", func() { b.note("pool") }))
		_ = b.run(0, 1)
		b.want("pool@0s")
	})
	withApp(t, lastcall.Config{}, func(b *bench) {
		b.Add(lastcall.Defer("pool", nil))
		_ = b.run(0, 2)
	})
}

func TestAPhaseTimeoutAboveTheBudgetGetsAWarning(t *testing.T) {
	withApp(t, lastcall.Config{Budget: 10 * time.Second}, func(b *bench) {
		b.Add(b.plain("fits")).Timeout = 5 * time.Second
		b.Add(b.plain("a"), b.plain("b")).Timeout = time.Minute
		_ = b.run(time.Minute, 0)
		beforeReady, _, _ := strings.Cut(b.log.String(), "msg=ready")
		if strings.Count(beforeReady, "level=WARN") != 1 || !strings.Contains(beforeReady, `services="a, b" timeout=1m0s budget=10s`) {
			t.Errorf("got\n%s", &b.log)
		}
	})
}
