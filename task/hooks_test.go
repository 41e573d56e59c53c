package task_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
	"github.com/lastcall/lastcall/task/tasktest"
)

// numbers returns a source of the items 0 to n-1.
func numbers(n int) *tasktest.Source[int] {
	source := tasktest.NewSource[int]()
	for i := range n {
		source.Add(i)
	}
	return source
}

// logOf runs a job to its end, and returns what was logged.
func logOf(cfg task.Config[int]) string {
	var log bytes.Buffer
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	cfg.Name, cfg.UntilEmpty = "t", true
	app.Add(task.New(cfg))
	_ = app.Run(context.Background()) // The log tells.
	return log.String()
}

func TestSnooze(t *testing.T) {
	fakeTime(t, "it spends nothing, logs nothing and is no outage", func(t *testing.T) {
		source, began := numbers(50), time.Now()
		log := logOf(task.Config[int]{Source: source, Attempts: 1, OutageGrace: time.Hour, Handle: func(context.Context, task.Item[int]) error {
			if time.Since(began) < 25*time.Second {
				return fmt.Errorf("unpaid: %w", task.Snooze(10*time.Second))
			}
			return nil
		}})
		if took := time.Since(began); len(source.Done()) != 50 || took < 30*time.Second || took > 31*time.Second || strings.Contains(log, "WARN") {
			t.Errorf("%d done after %v:\n%s", len(source.Done()), took, log)
		}
	})
	fakeTime(t, "a stop does not shorten it", func(t *testing.T) {
		s := newShelf(1)
		_, err := runFor(time.Second, task.New(task.Config[int]{Name: "t", Source: s, Handle: func(ctx context.Context, _ task.Item[int]) error {
			<-lastcall.Stopping(ctx)
			return task.Snooze(time.Hour)
		}}))
		if left := time.Until(s.rows[0].due); err != nil || left < 59*time.Minute {
			t.Errorf("due in %v, %v", left, err)
		}
	})
	fakeTime(t, "a volatile item does not hold up the stop, and is reported", func(t *testing.T) {
		report, _ := runFor(time.Second, task.New(task.Config[time.Time]{Name: "t", Source: task.Every(time.Hour), Handle: func(context.Context, task.Item[time.Time]) error {
			return task.Snooze(time.Minute)
		}}))
		if report.Lost != 1 || report.Took > lastcall.Duration(time.Second) {
			t.Error(report)
		}
	})
}

func TestOutcomeOf(t *testing.T) {
	failed := errors.New("failed")
	for want, errs := range map[task.Outcome][]error{
		task.Done:       {nil, task.BatchError{0: nil}},
		task.Retry:      {failed, task.RetryAfter(time.Second, nil), task.Unavailable(failed), task.BatchError{0: failed, 1: task.Snooze(1)}},
		task.Dead:       {task.Permanent(failed), task.Permanent(task.RateLimited(0, nil)), task.BatchError{0: failed, 1: task.Permanent(failed)}},
		task.HandedBack: {task.Snooze(0), task.HandBack(nil), task.RateLimited(0, nil), lastcall.ErrConfig},
	} {
		for _, err := range errs {
			if got := task.OutcomeOf(fmt.Errorf("wrapped: %w", err)); err != nil && got != want || task.OutcomeOf(err) != want {
				t.Errorf("OutcomeOf(%v) = %d, and %d when wrapped; want %d", err, task.OutcomeOf(err), got, want)
			}
		}
	}
}

// unreadable is a source whose items all come with an error.
type unreadable struct{ *shelf }

func (u unreadable) Open(context.Context, task.OpenOptions) (task.Session[int], error) { return u, nil }

func (u unreadable) Claim(ctx context.Context, demand task.Demand) (task.Claimed[int], error) {
	claimed, err := u.shelf.Claim(ctx, demand)
	for i := range claimed.Deliveries {
		claimed.Deliveries[i].Err = errors.New("unreadable")
	}
	return claimed, err
}

func TestOnResult(t *testing.T) {
	fakeTime(t, "it waits for the source, and hears of deaths outside a handler", func(t *testing.T) {
		s, heard := newShelf(1), ""
		logOf(task.Config[int]{Source: unreadable{s}, Handle: sleeper(0), OnResult: func(_ context.Context, it task.Item[int], r task.Result) {
			heard += fmt.Sprintln(it.Value, r.Outcome == task.Dead, r.Err, s.count("dead"))
		}})
		if heard != "1 true unreadable 1\n" {
			t.Errorf("heard %q", heard)
		}
	})
	fakeTime(t, "it hears nothing of what was not recorded", func(t *testing.T) {
		s := newShelf(1)
		s.locked = 1
		_, _ = runFor(time.Second, task.New(task.Config[int]{Name: "t", Source: s, Handle: sleeper(0), OnResult: func(context.Context, task.Item[int], task.Result) {
			t.Error("OnResult was called")
		}}))
	})
	fakeTime(t, "one that hangs holds up nothing", func(t *testing.T) {
		source, began := numbers(100), time.Now()
		log := logOf(task.Config[int]{Source: source, Handle: sleeper(0), OnResult: func(ctx context.Context, _ task.Item[int], _ task.Result) { <-ctx.Done() }})
		if len(source.Done()) != 100 || time.Since(began) > 2*time.Second || !strings.Contains(log, "items=99") {
			t.Errorf("%d done after %v:\n%s", len(source.Done()), time.Since(began), log)
		}
	})
	fakeTime(t, "it outlives a panic and the end of its goroutine", func(t *testing.T) {
		calls := 0
		log := logOf(task.Config[int]{Source: numbers(5), Handle: sleeper(0), OnResult: func(context.Context, task.Item[int], task.Result) {
			if calls++; calls == 1 {
				panic("first")
			}
			runtime.Goexit()
		}})
		if calls != 5 || !strings.Contains(log, "OnResult panicked") {
			t.Errorf("%d calls:\n%s", calls, log)
		}
	})
}

func TestMiddleware(t *testing.T) {
	fakeTime(t, "the first is outermost, sees a panic as an error, and has the last word", func(t *testing.T) {
		var trail []string
		named := func(name string) task.Middleware {
			return func(ctx context.Context, call task.Call, next func(context.Context) error) error {
				trail = append(trail, fmt.Sprint(name, " ", call.Task, " ", call.Items[0].Key, " ", call.Items[0].Attempt))
				return task.Permanent(next(ctx))
			}
		}
		source := numbers(1)
		logOf(task.Config[int]{
			Source: source, Middleware: []task.Middleware{named("outer"), named("inner")},
			HandleBatch: func(context.Context, []task.Item[int]) error { panic("broken") },
		})
		if !slices.Equal(trail, []string{"outer t 1 1", "inner t 1 1"}) || len(source.Dead()) != 1 {
			t.Errorf("trail %q, dead %v", trail, source.Dead())
		}
	})
}

func TestLoggerInAHandler(t *testing.T) {
	fakeTime(t, "it names the item", func(t *testing.T) {
		id := ""
		log := logOf(task.Config[int]{Source: numbers(1), Timeout: time.Hour, Handle: func(ctx context.Context, it task.Item[int]) error {
			id = it.ID
			lastcall.Logger(ctx).Info("hello")
			return nil
		}})
		if !strings.Contains(log, "msg=hello service=t task=t key=1 id="+id+" attempt=1\n") {
			t.Error(log)
		}
	})
}

func TestSetWorkers(t *testing.T) {
	for name, source := range map[string]func() task.Source[int]{
		"plain": func() task.Source[int] { return numbers(1000) },
		"partitions": func() task.Source[int] {
			d := &depot{partitioned: true}
			d.add(1, 500)
			d.add(2, 500)
			return d
		},
	} {
		fakeTime(t, name, func(t *testing.T) {
			work := task.New(task.Config[int]{Name: "t", Source: source(), Handle: sleeper(200 * time.Millisecond)})
			if work.SetWorkers(0) == nil {
				t.Error("no workers were accepted")
			}
			for i, n := range []int{4, 16, 2, 6} {
				set := func() {
					if err := work.SetWorkers(n); err != nil {
						t.Error(err)
					}
				}
				if i == 0 {
					set()
				}
				time.AfterFunc(time.Duration(i)*time.Second, set)
				time.AfterFunc(time.Duration(i)*time.Second+777*time.Millisecond, func() {
					if stats := work.Stats(); stats.InFlight != n || stats.Workers != n {
						t.Errorf("%d in flight on %d workers, want %d", stats.InFlight, stats.Workers, n)
					}
				})
			}
			if _, err := runFor(4*time.Second, work); err != nil {
				t.Error(err)
			}
		})
	}
}
