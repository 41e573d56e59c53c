package task_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

func TestReplacingATaskThatFinishesItsBacklog(t *testing.T) {
	// The reload comes in the middle of the second of nine calls, which take 2 s each.
	reload := func(t *testing.T, stopAfter time.Duration) (lastcall.ReloadReport, lastcall.Report) {
		reloaded, _, stopped := replacing(t, stopAfter, task.New(task.Config[int]{Name: "t", Source: numbers(9), FinishBacklog: true, Handle: sleeper(2 * time.Second)}))
		return reloaded, stopped
	}
	fakeTime(t, "it ends its call and leaves the rest", func(t *testing.T) {
		reloaded, stopped := reload(t, time.Hour)
		if d := reloaded.Drained[0]; d.Total.Finished != 2 || d.Error != "" || stopped.ExitCode != 0 {
			t.Errorf("%+v\n%v", d, stopped)
		}
	})
	fakeTime(t, "a stop that comes meanwhile is told what was left", func(t *testing.T) {
		_, stopped := reload(t, 3500*time.Millisecond)
		wantLeft(t, stopped, 7, time.Second)
	})
}

// replacing runs an app with a budget of 10 s, whose tasks are all removed by a reload after 3 s.
func replacing(t *testing.T, stopAfter time.Duration, tasks ...lastcall.Service) (reloaded lastcall.ReloadReport, reloadedAt time.Duration, stopped lastcall.Report) {
	app := lastcall.New(lastcall.Config{Budget: 10 * time.Second, Logger: slog.New(slog.DiscardHandler)})
	phase := app.Add(tasks...)
	app.OnReload(func(context.Context) error { return phase.Replace() })
	began, done := time.Now(), make(chan struct{})
	time.AfterFunc(3*time.Second, func() {
		defer close(done)
		reloaded, _ = app.Reload(t.Context())
		reloadedAt = time.Since(began)
	})
	time.AfterFunc(stopAfter, func() { app.Stop("test") })
	_ = app.Run(context.Background()) // The report has its parts.
	<-done
	return reloaded, reloadedAt, app.Report()
}

func TestAReplacedTaskGetsItsTimeout(t *testing.T) {
	timed := func(name string, call, timeout time.Duration) *task.Task {
		return task.New(task.Config[int]{Name: name, Source: numbers(1000), Timeout: timeout, Handle: sleeper(call)})
	}
	fakeTime(t, "a call outlasts the budget, and quicker tasks work on meanwhile", func(t *testing.T) {
		reloaded, at, _ := replacing(t, time.Hour, timed("quick", 7*time.Second, 8*time.Second), timed("slow", time.Minute, 10*time.Minute))
		quick, slow := reloaded.Drained[0], reloaded.Drained[1]
		if slow.State != lastcall.StateStopped || slow.Total.Finished != 1 || quick.Total.Finished != 9 || at > 64*time.Second {
			t.Errorf("after %v: %+v", at, reloaded.Drained)
		}
	})
	fakeTime(t, "a handler that ignores its timeout is given up", func(t *testing.T) {
		reloaded, at, _ := replacing(t, time.Hour, task.New(task.Config[int]{
			Name: "deaf", Source: numbers(1), Timeout: time.Minute,
			Handle: func(context.Context, task.Item[int]) error { time.Sleep(30 * time.Minute); return nil },
		}))
		if deaf := reloaded.Drained[0]; deaf.Lost != 1 || at > 73*time.Second {
			t.Errorf("after %v: %+v", at, deaf)
		}
	})
	fakeTime(t, "a stop does not wait for it", func(t *testing.T) {
		_, _, stopped := replacing(t, 20*time.Second, timed("slow", time.Minute, 10*time.Minute), timed("quick", time.Second, 2*time.Second))
		if len(stopped.Phases) == 0 {
			t.Fatal("the reload was over before the stop")
		}
		slow, quick := stopped.Phases[0].Services[0], stopped.Phases[0].Services[1]
		if stopped.Took > stopped.Budget || slow.State != lastcall.StateCancelled || len(slow.Items) != 1 || quick.State != lastcall.StateStopped {
			t.Errorf("%v", stopped)
		}
	})
	fakeTime(t, "a stop tells of a backlog that the reload has already left", func(t *testing.T) {
		finishing := task.New(task.Config[int]{Name: "finishing", Source: numbers(1000), FinishBacklog: true, Handle: sleeper(time.Second)})
		_, _, stopped := replacing(t, 6*time.Second, finishing, timed("slow", 8*time.Second, 0))
		if stopped.ExitCode != 3 || !strings.Contains(stopped.String(), "left pending") {
			t.Errorf("%v", stopped)
		}
	})
}
