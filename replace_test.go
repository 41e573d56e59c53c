package lastcall_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall"
)

// A replacement is a running app with a budget of 10 s, and a diary of what its services do.
type replacement struct {
	*lastcall.App
	wait func() error

	mu    sync.Mutex
	diary []string
}

func replacing(t *testing.T, test func(*testing.T, *replacement)) {
	synctest.Test(t, func(t *testing.T) {
		r := &replacement{App: lastcall.New(lastcall.Config{Budget: 10 * time.Second, Logger: slog.New(slog.DiscardHandler)})}
		test(t, r)
		r.Stop("the test is over")
		_ = r.wait()
		time.Sleep(2 * time.Hour) // abandoned services end
	})
}

func (r *replacement) start() {
	done := make(chan error, 1)
	go func() { done <- r.Run(context.Background()) }()
	r.wait = sync.OnceValue(func() error { return <-done })
	<-r.Started()
	synctest.Wait()
	r.told()
}

func (r *replacement) note(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.diary = append(r.diary, line)
}

// told returns the diary since the last call.
func (r *replacement) told() string {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	lines := r.diary
	r.diary = nil
	return strings.Join(lines, ", ")
}

// service has a piece of work that lasts for drain once it is told to stop, unless it is cancelled.
func (r *replacement) service(name string, drain time.Duration) lastcall.Service {
	return lastcall.Func(name, func(ctx context.Context) error {
		r.note("+" + name)
		defer r.note("-" + name)
		work := lastcall.Begin(ctx, "item")
		<-lastcall.Stopping(ctx)
		select {
		case <-time.After(drain):
			work.End(lastcall.Finished)
		case <-lastcall.Finishing(ctx).Done():
			work.End(lastcall.HandedBack)
		}
		<-ctx.Done()
		return nil
	})
}

func stubborn(name string) lastcall.Service {
	return lastcall.Func(name, func(context.Context) error {
		time.Sleep(time.Hour)
		return nil
	})
}

func (r *replacement) running() (names []string) {
	for _, phase := range r.Status().Phases {
		for _, s := range phase.Services {
			names = append(names, s.Name+" "+string(s.State))
		}
	}
	return names
}

func TestReplaceDrainsWhatLeavesBeforeItStartsWhatJoins(t *testing.T) {
	replacing(t, func(t *testing.T, r *replacement) {
		kept := r.service("kept", 0)
		phase := r.Add(kept, r.service("changed", 2*time.Second), r.service("removed", time.Second))
		r.OnReload(func(context.Context) error { return phase.Replace(r.service("changed", 0), kept) })
		r.start()
		report, err := r.Reload(t.Context())
		if told := r.told(); err != nil || told != "-removed, -changed, +changed" {
			t.Errorf("got %v after %s", err, told)
		}
		if got := fmt.Sprint(report.Added, report.Restarted, report.Removed, report.Drained[0].Finished); got != "[] [changed] [removed] 1" {
			t.Errorf("the report says %s", got)
		}
		if got := r.running(); !slices.Equal(got, []string{"changed running", "kept running"}) || len(r.Services()) != 2 || !r.Status().Ready {
			t.Errorf("the status lists %v", got)
		}
		r.Stop("test")
		if err := r.wait(); err != nil || r.Report().Finished != 2 {
			t.Errorf("got %v and\n%v", err, r.Report())
		}
	})
}

func TestReplaceGivesUpAsAStopWouldAndTheRunStaysClean(t *testing.T) {
	replacing(t, func(t *testing.T, r *replacement) {
		phase := r.Add(r.service("slow", time.Minute), stubborn("stuck"))
		r.OnReload(func(context.Context) error { return phase.Replace() })
		r.start()
		began := time.Now()
		report, err := r.Reload(t.Context())
		if took := time.Since(began); err != nil || took != 10*time.Second {
			t.Fatalf("got %v after %v", err, took)
		}
		if slow, stuck := report.Drained[0], report.Drained[1]; slow.State != lastcall.StateCancelled || slow.HandedBack != 1 || !strings.Contains(stuck.Error, "abandoned") {
			t.Errorf("drained: %+v", report.Drained)
		}
		r.Stop("test")
		if err := r.wait(); err != nil || len(r.Report().Phases) != 0 {
			t.Errorf("got %v and\n%v", err, r.Report())
		}
	})
}

func TestAStopDuringAReplacementIsOnTimeAndNamesWhoHeldItUp(t *testing.T) {
	for name, leaves := range map[string]bool{"leaving": true, "joining": false} {
		t.Run(name, func(t *testing.T) {
			replacing(t, func(t *testing.T, r *replacement) {
				r.Add(lastcall.Defer("close", func() { r.note("closed") }))
				var before []lastcall.Service
				after := lastcall.OnStart("stuck", func(context.Context) error { time.Sleep(time.Hour); return nil })
				if leaves {
					before, after = append(before, stubborn("stuck")), r.service("late", 0)
				}
				phase := r.Add(before...)
				r.start()
				time.AfterFunc(3*time.Second, func() { r.Stop("test") })
				if err := phase.Replace(after); err == nil {
					t.Error("Replace did not tell of the stop")
				}
				err, report := r.wait(), r.Report()
				if told := r.told(); !errors.Is(err, lastcall.ErrCutOff) || !strings.Contains(err.Error(), "stuck") || report.Took > report.Budget || told != "closed" {
					t.Errorf("got %v after %q and\n%v", err, told, report)
				}
			})
		})
	}
}

func TestAServiceThatWillNotStartBringsTheOldOnesBack(t *testing.T) {
	for want, start := range map[string]func(context.Context) error{
		"new: no database":          func(context.Context) error { return errors.New("no database") },
		"new: not ready after 1m0s": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		replacing(t, func(t *testing.T, r *replacement) {
			kept := r.service("kept", 0)
			phase := r.Add(kept, r.service("old", 0))
			r.start()
			err := phase.Replace(kept, r.service("sound", 0), lastcall.OnStart("new", start))
			if told := r.told(); fmt.Sprint(err) != want || told != "-old, +sound, -sound, +old" {
				t.Errorf("got %v after %s", err, told)
			}
			if got := r.running(); !slices.Equal(got, []string{"kept running", "old running"}) {
				t.Errorf("the status lists %v", got)
			}
			r.Stop("test")
			if err := r.wait(); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestTheAppStopsIfTheOldServicesWillNotStartEither(t *testing.T) {
	replacing(t, func(t *testing.T, r *replacement) {
		var answer error
		start := func(context.Context) error { return answer }
		phase := r.Add(lastcall.OnStart("old", start))
		r.start()
		answer = errors.New("no database")
		if err := phase.Replace(lastcall.OnStart("new", start)); err == nil || !errors.Is(r.wait(), answer) || r.Report().ExitCode != 1 {
			t.Errorf("got %v and\n%v", err, r.Report())
		}
	})
}

func TestOnceItHasJoinedAServicesFailureStopsTheApp(t *testing.T) {
	replacing(t, func(t *testing.T, r *replacement) {
		phase, broke := r.Add(), errors.New("broke")
		r.start()
		err := phase.Replace(lastcall.Func("new", func(context.Context) error { time.Sleep(time.Second); return broke }))
		if err != nil || !errors.Is(r.wait(), broke) {
			t.Errorf("got %v and then %v", err, r.wait())
		}
	})
}

func TestAFaultyReplacementChangesNothing(t *testing.T) {
	replacing(t, func(t *testing.T, r *replacement) {
		tooLarge := r.Add()
		tooLarge.Reserve = time.Minute
		phase := r.Add(r.service("old", 0))
		if phase.Replace() == nil {
			t.Error("Replace worked before Run")
		}
		r.start()
		for _, err := range []error{phase.Replace(nil), phase.Replace(lastcall.Func("new", nil)), tooLarge.Replace(r.service("new", 0))} {
			if told := r.told(); !errors.Is(err, lastcall.ErrConfig) || told != "" {
				t.Errorf("got %v after %s", err, told)
			}
		}
	})
}

func TestAJobThatIsReplacedDoesNotEndTheApp(t *testing.T) {
	replacing(t, func(t *testing.T, r *replacement) {
		phase := r.Add(lastcall.Job(r.service("old", 0)))
		r.start()
		err := phase.Replace(lastcall.Job(lastcall.Func("new", func(context.Context) error { time.Sleep(time.Second); return nil })))
		if err != nil || r.wait() != nil || r.Report().Phases[0].Services[0].Name != "new" {
			t.Errorf("got %v and\n%v", err, r.Report())
		}
	})
}

func TestReloadsTakeTurnsAndTheStopWaitsForNone(t *testing.T) {
	replacing(t, func(t *testing.T, r *replacement) {
		if _, err := r.Reload(t.Context()); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("with no OnReload: %v", err)
		}
		r.OnReload(func(ctx context.Context) error {
			r.note("began")
			<-ctx.Done()
			r.note("cancelled")
			time.Sleep(time.Hour)
			return nil
		})
		r.start()
		time.AfterFunc(time.Second, func() { r.Stop("test") })
		go r.Reload(t.Context())
		_, err := r.Reload(t.Context())
		if told := r.told(); err == nil || r.wait() != nil || r.Report().Took != 0 || told != "began, cancelled" {
			t.Errorf("got %v after %s and\n%v", err, told, r.Report())
		}
	})
}

func TestTheStatusTellsOfAFailedReloadUntilOneSucceeds(t *testing.T) {
	replacing(t, func(t *testing.T, r *replacement) {
		steps := []func() error{func() error { panic("oops") }, func() error { return lastcall.ErrConfig }, func() error { return nil }}
		r.OnReload(func(context.Context) error { return steps[0]() })
		r.start()
		for _, want := range []string{"panic: oops", "bad configuration", ""} {
			if _, err := r.Reload(t.Context()); r.Status().ReloadError != want || (err == nil) != (want == "") {
				t.Errorf("got %v and %q, want %q", err, r.Status().ReloadError, want)
			}
			steps = steps[1:]
		}
	})
}
