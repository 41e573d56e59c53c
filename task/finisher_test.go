package task_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

// finishing runs a task that finishes its backlog in an app with a budget of 10 s. The stop comes after a second, and then meanwhile runs in the lame duck.
func finishing(cfg task.Config[int], meanwhile func(*lastcall.App, *task.Task)) lastcall.Report {
	cfg.Name, cfg.FinishBacklog = "t", true
	app, work := lastcall.New(lastcall.Config{Budget: 10 * time.Second, LameDuck: time.Second, Logger: slog.New(slog.DiscardHandler)}), task.New(cfg)
	app.Add(work)
	time.AfterFunc(time.Second, func() { app.Stop("test") })
	if meanwhile != nil {
		time.AfterFunc(2*time.Second-time.Millisecond, func() { meanwhile(app, work) })
	}
	_ = app.Run(context.Background()) // The report has its parts.
	return app.Report()
}

func wantLeft(t *testing.T, report lastcall.Report, left int, within time.Duration) {
	t.Helper()
	said := report.ExitCode == 3 && strings.Contains(report.String(), fmt.Sprintf(": %d left pending", left))
	if left == 0 && report.ExitCode != 0 || left > 0 && !said || report.Lost > 0 || time.Duration(report.Took) > within {
		t.Errorf("want %d left within %v:\n%v", left, within, report)
	}
}

func TestFinishBacklog(t *testing.T) {
	fakeTime(t, "it takes what comes at the last moment, and dead items do not count", func(t *testing.T) {
		source := numbers(500)
		report := finishing(task.Config[int]{Source: source, Workers: 4, PollInterval: time.Hour, Handle: func(ctx context.Context, it task.Item[int]) error {
			if it.Value == 499 {
				return task.Permanent(context.Canceled)
			}
			return sleeper(10*time.Millisecond)(ctx, it)
		}}, func(*lastcall.App, *task.Task) { source.Add(500, 501) })
		wantLeft(t, report, 0, 1200*time.Millisecond)
		if len(source.Done()) != 501 {
			t.Errorf("%d done", len(source.Done()))
		}
	})
	for _, each := range []time.Duration{30 * time.Millisecond, 1700 * time.Millisecond} {
		fakeTime(t, fmt.Sprint("with too many calls of ", each, " it starts none that it cannot finish"), func(t *testing.T) {
			source := numbers(1000)
			var calls atomic.Int64
			report := finishing(task.Config[int]{Source: source, Workers: 2, Handle: func(ctx context.Context, it task.Item[int]) error {
				calls.Add(1)
				return sleeper(each)(ctx, it)
			}}, nil)
			done := len(source.Done())
			wantLeft(t, report, 1000-done, 10*time.Second)
			if int(calls.Load()) != done || time.Duration(report.Took) < 6*time.Second {
				t.Errorf("%d calls, %d done in %v", calls.Load(), done, report.Took)
			}
		})
	}
	fakeTime(t, "it does not wait for what is not due", func(t *testing.T) {
		wantLeft(t, finishing(task.Config[int]{Source: numbers(3), Handle: func(context.Context, task.Item[int]) error {
			return task.Snooze(time.Hour)
		}}, nil), 3, 2*time.Second)
	})
	fakeTime(t, "it waits for a partition's rate", func(t *testing.T) {
		d := &depot{partitioned: true}
		d.add(1, 6)
		report := finishing(task.Config[int]{Source: d, PartitionRate: 1, Handle: sleeper(0)}, nil)
		// This source neither counts its backlog nor says that it is drained, so the task cannot vouch for it.
		if report.Phases[0].Services[0].Total.Finished != 6 || report.ExitCode != 3 || !strings.Contains(report.String(), "could not be counted") {
			t.Error(report)
		}
	})
	fakeTime(t, "an abort ends it at once", func(t *testing.T) {
		abort := func(app *lastcall.App, _ *task.Task) { app.Abort("test") }
		wantLeft(t, finishing(task.Config[int]{Source: numbers(9), Handle: sleeper(time.Hour)}, abort), 9, time.Second)
	})
	fakeTime(t, "a paused task does not use up the budget", func(t *testing.T) {
		pause := func(_ *lastcall.App, work *task.Task) { work.Pause() }
		wantLeft(t, finishing(task.Config[int]{Source: numbers(9), Handle: sleeper(1500 * time.Millisecond)}, pause), 7, 3*time.Second)
	})
	fakeTime(t, "a function is asked once more in the task's own phase", func(t *testing.T) {
		var waiting atomic.Int64
		fetch := func(context.Context) ([]int, error) { return make([]int, waiting.Swap(0)), nil }
		report := finishing(task.Config[int]{Source: task.Poll(fetch), Handle: sleeper(0)}, func(*lastcall.App, *task.Task) { waiting.Store(3) })
		if wantLeft(t, report, 0, 2*time.Second); report.Finished != 3 {
			t.Error(report)
		}
	})
}
