package task_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/task"
)

// altered is a shelf whose Claim is replaced.
type altered struct {
	*shelf
	claim func(context.Context, task.Demand) (task.Claimed[int], error)
}

func (a altered) Open(context.Context, task.OpenOptions) (task.Session[int], error) { return a, nil }

func (a altered) Claim(ctx context.Context, d task.Demand) (task.Claimed[int], error) {
	return a.claim(ctx, d)
}

// failingAt makes a shelf fail for good after d.
func failingAt(d time.Duration, s *shelf) altered {
	at := time.Now().Add(d)
	return altered{s, func(ctx context.Context, demand task.Demand) (task.Claimed[int], error) {
		if time.Now().After(at) {
			return task.Claimed[int]{}, task.Permanent(errors.New("the table is gone"))
		}
		return s.Claim(ctx, demand)
	}}
}

func TestAFailedTask(t *testing.T) {
	fakeTime(t, "lets quick handlers finish, and cancels slow ones at no cost", func(t *testing.T) {
		s, began := newShelf(2), time.Now()
		_, err := runFor(time.Hour, task.New(task.Config[int]{Name: "t", Source: failingAt(time.Second, s), Workers: 3, Handle: func(ctx context.Context, it task.Item[int]) error {
			return sleeper(time.Duration(it.Value)*4*time.Second)(ctx, it)
		}}))
		if err == nil || !strings.Contains(err.Error(), "the table is gone") || time.Since(began) > 7*time.Second {
			t.Errorf("%v after %v", err, time.Since(began))
		}
		if first, second := *s.rows[0], *s.rows[1]; first.state != "done" || second.state != "" || second.attempts != 0 {
			t.Errorf("%+v, %+v", first, second)
		}
	})
	fakeTime(t, "hands back the item that met a fault in the config", func(t *testing.T) {
		s := newShelf(2)
		_, err := runFor(time.Hour, task.New(task.Config[int]{Name: "t", Source: s, Attempts: 1, Handle: func(context.Context, task.Item[int]) error {
			return &lastcall.ConfigError{Field: "url", Problem: "it is missing"}
		}}))
		if !errors.Is(err, lastcall.ErrConfig) || s.count("") != 2 {
			t.Errorf("%v, %d pending", err, s.count(""))
		}
	})
}

func TestTheStop(t *testing.T) {
	fakeTime(t, "hands back what a claim returns after it", func(t *testing.T) {
		s := newShelf(1)
		late := altered{s, func(ctx context.Context, d task.Demand) (task.Claimed[int], error) {
			<-ctx.Done()
			return s.Claim(ctx, d)
		}}
		report, err := runFor(time.Second, task.New(task.Config[int]{Name: "t", Source: late, Handle: sleeper(0)}))
		if err != nil || report.HandedBack != 1 || s.count("") != 1 {
			t.Errorf("%v\n%v", err, report)
		}
	})
	fakeTime(t, "counts as lost a volatile item that dies of a backoff cut short", func(t *testing.T) {
		source := task.Poll(func(context.Context) ([]int, error) { return []int{1}, nil })
		report, _ := runFor(time.Second, task.New(task.Config[int]{Name: "t", Source: source, Backoff: task.Backoff{Min: time.Hour}, Handle: func(context.Context, task.Item[int]) error {
			return errors.New("down")
		}}))
		if report.Lost != 1 || report.Took > lastcall.Duration(2*time.Second) {
			t.Error(report)
		}
	})
}

func TestCrashSuspects(t *testing.T) {
	fakeTime(t, "one runs while no handler of any task does", func(t *testing.T) {
		s, began := newShelf(1), time.Now()
		suspicious := altered{s, func(ctx context.Context, d task.Demand) (task.Claimed[int], error) {
			if d.Alone {
				return s.Claim(ctx, task.Demand{Max: 1, Fresh: 1})
			}
			return task.Claimed[int]{Suspect: s.count("") > 0 && time.Since(began) > time.Second}, nil
		}}
		var others atomic.Int64
		other := task.New(task.Config[int]{Name: "other", Source: newShelf(100), Workers: 4, Handle: func(context.Context, task.Item[int]) error {
			others.Add(1)
			defer others.Add(-1)
			time.Sleep(700 * time.Millisecond)
			return nil
		}})
		app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
		app.Add(other, task.New(task.Config[int]{Name: "t", Source: suspicious, Handle: func(context.Context, task.Item[int]) error {
			for range 30 {
				if n := others.Load(); n > 0 {
					t.Errorf("%d other handlers are running", n)
				}
				time.Sleep(100 * time.Millisecond)
			}
			return nil
		}}))
		time.AfterFunc(time.Minute, func() { app.Stop("test") })
		if err := app.Run(t.Context()); err != nil || s.count("done") != 1 || other.Stats().Done != 100 {
			t.Errorf("%v, %d suspects and %d others done", err, s.count("done"), other.Stats().Done)
		}
	})
}

// detailedError has methods that read its fields.
type detailedError struct{ cause error }

func (e *detailedError) Error() string { return e.cause.Error() }
func (e *detailedError) Unwrap() error { return e.cause }

func TestANilPointerAsAnErrorIsAFailedAttemptThatSaysSo(t *testing.T) {
	var broken *detailedError
	for name, err := range map[string]error{
		"bare": broken, "wrapped": fmt.Errorf("saving: %w", broken), "in a batch error": task.BatchError{0: broken},
	} {
		fakeTime(t, name, func(t *testing.T) {
			r := start(t, task.Config[int]{Source: newShelf(1), Attempts: 2, HandleBatch: func(context.Context, []task.Item[int]) error { return err }})
			if stats := r.at(5 * second); stats.Retried != 1 || stats.Dead != 1 || !strings.Contains(stats.LastError, "nil pointer") {
				t.Errorf("%+v", stats)
			}
		})
	}
}

func TestRunningAgain(t *testing.T) {
	fakeTime(t, "a job does not count the dead of its earlier run", func(t *testing.T) {
		s, mended := newShelf(1), false
		job := task.New(task.Config[int]{Name: "t", Source: s, Attempts: 1, UntilEmpty: true, Handle: func(context.Context, task.Item[int]) error {
			return map[bool]error{false: errors.New("down")}[mended]
		}})
		_, first := runFor(time.Hour, job)
		mended, *s.rows[0] = true, shelfRow{n: 1}
		if _, again := runFor(time.Hour, job); first == nil || again != nil {
			t.Errorf("first %v, then %v", first, again)
		}
	})
	fakeTime(t, "a handler that a failed run left behind is not reported once it has returned", func(t *testing.T) {
		s, began := newShelf(1), time.Now()
		source := altered{s, func(ctx context.Context, d task.Demand) (task.Claimed[int], error) {
			if age := time.Since(began); age > second && age < 2*second {
				return task.Claimed[int]{}, task.Permanent(errors.New("gone"))
			}
			return s.Claim(ctx, d)
		}}
		app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
		app.Add(lastcall.Restart(task.New(task.Config[int]{Name: "t", Source: source, Workers: 2, Handle: func(context.Context, task.Item[int]) error {
			time.Sleep(20 * second)
			return nil
		}}), lastcall.RestartPolicy{}))
		time.AfterFunc(time.Minute, func() { app.Stop("test") })
		if err := app.Run(t.Context()); err != nil || s.count("abandoned") != 1 {
			t.Errorf("%v\n%v", err, app.Report())
		}
	})
}

func TestTheBackoffHoldsWithASourceThatCountsNothing(t *testing.T) {
	for _, attempt := range []int{0, 1} {
		fakeTime(t, fmt.Sprint("Attempt is always ", attempt), func(t *testing.T) {
			s := newShelf(1)
			forgetful := altered{s, func(ctx context.Context, d task.Demand) (task.Claimed[int], error) {
				s.mu.Lock()
				s.rows[0].due, s.rows[0].attempts = time.Time{}, 0
				s.mu.Unlock()
				claimed, err := s.Claim(ctx, d)
				for i := range claimed.Deliveries {
					claimed.Deliveries[i].Item.Attempt = attempt
				}
				return claimed, err
			}}
			r := start(t, task.Config[int]{Source: forgetful, Attempts: 5, Handle: func(context.Context, task.Item[int]) error { return errors.New("down") }})
			if early, late := r.at(6*second), r.at(20*second); early.Retried != 3 || late.Retried != 4 || late.Dead != 1 {
				t.Errorf("%+v\n%+v", early, late)
			}
		})
	}
}

// lockWait is a receipt whose handler waited for the source.
type lockWait time.Duration

func (w lockWait) Waited() time.Duration { return time.Duration(w) }

type waitingCounter struct{ counter }

func (c *waitingCounter) Open(context.Context, task.OpenOptions) (task.Session[int], error) {
	return c, nil
}

func (c *waitingCounter) Claim(ctx context.Context, d task.Demand) (task.Claimed[int], error) {
	claimed, err := c.counter.Claim(ctx, d)
	for i := range claimed.Deliveries {
		claimed.Deliveries[i].Receipt = lockWait(199 * time.Millisecond)
	}
	return claimed, err
}

func TestWaitingForTheSourceIsNotTheHandlersTime(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		r := start(t, task.Config[int]{Source: &waitingCounter{counter{left: 100}}, Handle: sleeper(200 * time.Millisecond)})
		if stats := r.at(1100 * time.Millisecond); stats.Durations.Sum != lastcall.Duration(5*time.Millisecond) || stats.Queued == 0 {
			t.Errorf("%+v", stats)
		}
	})
}
