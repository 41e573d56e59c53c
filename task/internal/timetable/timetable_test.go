package timetable

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/faketime"
)

// moments plays a task whose handlers and source never return. It gives the times at which its waits end.
func moments(ctx context.Context, failAt time.Duration, waitForWork bool) string {
	began := time.Now()
	times := New(ctx)
	defer times.Close()
	lastcall.Ready(ctx)
	if failAt > 0 {
		time.AfterFunc(failAt, func() { times.Fail(errors.New("broken")) })
	}
	var ends []time.Duration
	await := func(ctx context.Context) {
		<-ctx.Done()
		ends = append(ends, time.Since(began))
	}
	await(times.Claiming)
	if waitForWork {
		await(times.Work)
		grace, cancel := times.UntilAbandoned()
		defer cancel()
		await(grace)
	}
	times.WorkIsOver()
	await(times.Recording)
	return fmt.Sprint(ends)
}

type service func(context.Context) error

func (service) Name() string                    { return "t" }
func (s service) Run(ctx context.Context) error { return s(ctx) }

func TestMoments(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		name             string
		budget, lameDuck time.Duration
		stopAt, failAt   time.Duration
		waitForWork      bool
		want             string
	}{
		{"a stop", 10 * s, 0, s, 0, true, "[1s 10s 10.5s 10.875s]"},
		{"a failure", 10 * s, 0, time.Hour, s, true, "[1s 6s 8s 33s]"},
		{"a stop after a failure gives the work its phase", 20 * s, 0, 2 * s, s, true, "[1s 21s 21.5s 21.875s]"},
		{"recording outlasts a long lame duck", 90 * s, 40 * s, s, 0, false, "[1s 1m30.875s]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			faketime.Test(t, func(t *testing.T) {
				app := lastcall.New(lastcall.Config{Budget: c.budget, LameDuck: c.lameDuck, Logger: slog.New(slog.DiscardHandler)})
				var got string
				app.Add(service(func(ctx context.Context) error {
					got = moments(ctx, c.failAt, c.waitForWork)
					return nil
				}))
				defer time.AfterFunc(c.stopAt, func() { app.Stop("test") }).Stop()
				if _ = app.Run(t.Context()); got != c.want {
					t.Errorf("the waits ended at %s, want %s", got, c.want)
				}
			})
		})
	}
}

func TestOutsideAnAppRecordingIsBoundedToo(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if got := moments(ctx, 0, false); got != "[1s 26s]" {
			t.Errorf("the waits ended at %s", got)
		}
	})
}

func TestTheFirstFailureCounts(t *testing.T) {
	times, first := New(t.Context()), errors.New("first")
	defer times.Close()
	times.Fail(first)
	times.Fail(errors.New("second"))
	if !errors.Is(times.Failure(), first) || !times.Halted() {
		t.Errorf("failure %v, halted %v", times.Failure(), times.Halted())
	}
}
