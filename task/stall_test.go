package task_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/stall"
	"github.com/lastcall/lastcall/task"
)

// running is a task in an app, for a test that acts and looks as time passes.
type running struct {
	*testing.T
	*task.Task
	began time.Time

	mu  sync.Mutex
	log strings.Builder
}

func (r *running) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *running) logged(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.log.String(), text)
}

// start runs a task until the test ends.
func start(t *testing.T, cfg task.Config[int]) *running {
	cfg.Name = "t"
	r := &running{T: t, Task: task.New(cfg), began: time.Now()}
	app := lastcall.New(lastcall.Config{Budget: 10 * time.Second, Logger: slog.New(slog.NewTextHandler(r, nil))})
	app.Add(r.Task)
	var ran sync.WaitGroup
	ran.Go(func() { _ = app.Run(context.Background()) })
	t.Cleanup(func() {
		app.Stop("test")
		ran.Wait()
	})
	return r
}

// at waits until d after the start, and returns the stats.
func (r *running) at(d time.Duration) task.Stats {
	time.Sleep(time.Until(r.began.Add(d)))
	return r.Stats()
}

// wantStall checks the stall at d after the start. An empty cause stands for none.
func (r *running) wantStall(d time.Duration, cause task.StallCause, detail string) {
	r.Helper()
	got := r.at(d).Stall
	if (got == nil) != (cause == "") || got != nil && (got.Cause != cause || !strings.Contains(got.Detail, detail)) {
		r.Errorf("at %v the stall is %+v, want %q with %q", d, got, cause, detail)
	}
}

// wantNoStall checks twice a second until d after the start.
func (r *running) wantNoStall(d time.Duration) {
	r.Helper()
	for at := time.Since(r.began); at < d && !r.Failed(); at += 500 * time.Millisecond {
		r.wantStall(at, "", "")
	}
}

// watched is a shelf that tells of its trouble, and can be made to hang.
type watched struct {
	*shelf
	sign                      atomic.Pointer[stall.Sign]
	claimHangs, settlingHangs atomic.Bool
	probes                    atomic.Int64
}

func (w *watched) Open(context.Context, task.OpenOptions) (task.Session[int], error) { return w, nil }

func (w *watched) Trouble() stall.Sign {
	if sign := w.sign.Load(); sign != nil {
		return *sign
	}
	return stall.Sign{}
}

func (w *watched) Probe(ctx context.Context) error {
	w.probes.Add(1)
	_, err := w.Claim(ctx, task.Demand{})
	return err
}

func (w *watched) Claim(ctx context.Context, d task.Demand) (task.Claimed[int], error) {
	hangWhile(ctx, &w.claimHangs)
	return w.shelf.Claim(ctx, d)
}

func (w *watched) Settle(ctx context.Context, results []task.Result) error {
	hangWhile(ctx, &w.settlingHangs)
	return w.shelf.Settle(ctx, results)
}

func hangWhile(ctx context.Context, hangs *atomic.Bool) {
	for hangs.Load() && ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond)
	}
}

const second = time.Second

func TestStallsOfTheSource(t *testing.T) {
	fakeTime(t, "an outage is named after 5 s, logged once a minute, and cleared", func(t *testing.T) {
		s := newShelf(1000)
		r := start(t, task.Config[int]{Source: s, Handle: sleeper(second)})
		r.at(10500 * time.Millisecond)
		s.setDown(true)
		r.wantNoStall(15 * second)
		r.wantStall(17*second, task.StallDatabase, "down")
		if since := r.at(150 * second).Stall.Since.Sub(r.began); since < 10*second || since > 12*second {
			t.Errorf("it is said to have begun at %v", since)
		}
		s.setDown(false)
		r.wantStall(155*second, "", "")
		if r.logged("the task is stalled") != 3 || r.logged("advice=") != 3 || r.logged("the stall is over") != 1 || r.logged("lasted=2m") != 1 {
			t.Error(r.log.String())
		}
	})
	fakeTime(t, "a paused task sees an outage begin and end", func(t *testing.T) {
		w := &watched{shelf: newShelf(0)}
		r := start(t, task.Config[int]{Source: w, Handle: sleeper(0)})
		r.Pause()
		r.at(10 * second)
		w.setDown(true)
		r.wantStall(18*second, task.StallDatabase, "down")
		w.setDown(false)
		if stats := r.at(21 * second); stats.Stall != nil || stats.Outage != "" || w.probes.Load() < 8 || w.probes.Load() > 11 {
			t.Errorf("%+v after %d probes", stats, w.probes.Load())
		}
	})
	fakeTime(t, "a paused task that cannot probe shows no stale outage", func(t *testing.T) {
		s := newShelf(0)
		s.down = true
		r := start(t, task.Config[int]{Source: s, Handle: sleeper(0)})
		r.wantStall(10*second, task.StallDatabase, "down")
		r.Pause()
		if stats := r.at(15 * second); stats.Stall != nil || stats.Outage != "" {
			t.Errorf("%+v", stats)
		}
	})
	fakeTime(t, "calls that hang", func(t *testing.T) {
		w := &watched{shelf: newShelf(1000)}
		r := start(t, task.Config[int]{Source: w, Handle: sleeper(second)})
		w.claimHangs.Store(true)
		r.wantStall(8*second, task.StallDatabase, "find work")
		w.claimHangs.Store(false)
		r.wantStall(10*second, "", "")
		w.settlingHangs.Store(true)
		r.wantStall(18*second, task.StallDatabase, "record results")
		w.settlingHangs.Store(false)
		r.wantStall(20*second, "", "")
	})
	fakeTime(t, "the source's sign wins over its errors", func(t *testing.T) {
		w := &watched{shelf: newShelf(0)}
		w.down = true
		r := start(t, task.Config[int]{Source: w, Handle: sleeper(0)})
		r.at(4 * second)
		w.sign.Store(&stall.Sign{Cause: stall.Schema, Since: time.Now(), Detail: "no column body"})
		r.wantStall(6*second, task.StallSchema, "no column body")
	})
	fakeTime(t, "a sign is no stall while work moves, and a lock is none while paused", func(t *testing.T) {
		w := &watched{shelf: newShelf(20)}
		w.sign.Store(&stall.Sign{Cause: stall.Lock, Since: time.Now(), Detail: "pid 7"})
		r := start(t, task.Config[int]{Source: w, Handle: sleeper(second)})
		r.wantNoStall(25 * second)
		r.wantStall(26*second, task.StallLock, "pid 7")
		r.Pause()
		r.wantStall(27*second, "", "")
	})
	fakeTime(t, "postponed results are no movement", func(t *testing.T) {
		s := newShelf(5)
		s.locked = 1
		r := start(t, task.Config[int]{Source: s, Handle: sleeper(second)})
		r.wantNoStall(9 * second)
		r.wantStall(11*second, task.StallDatabase, "locked")
		s.mu.Lock()
		s.locked = 0
		s.mu.Unlock()
		r.wantStall(13*second, "", "")
	})
}

func TestStallsOfHandlers(t *testing.T) {
	fakeTime(t, "all are stuck", func(t *testing.T) {
		r := start(t, task.Config[int]{Source: newShelf(2), Workers: 2, Timeout: second, Handle: func(context.Context, task.Item[int]) error {
			time.Sleep(10 * second)
			return nil
		}})
		r.wantStall(6*second, task.StallHandlers, "ignores its cancelled context")
		r.wantStall(11*second, "", "")
	})
	fakeTime(t, "all are busy for ten minutes", func(t *testing.T) {
		r := start(t, task.Config[int]{Source: newShelf(2), Workers: 2, Handle: sleeper(time.Hour)})
		r.wantNoStall(599 * second)
		r.wantStall(602*second, task.StallHandlers, "ten minutes")
	})
}

func TestATasksOwnPaceIsNoStall(t *testing.T) {
	failing := func(context.Context, task.Item[int]) error { return errors.New("failed") }
	blocking := task.Poll(func(ctx context.Context) ([]int, error) { <-ctx.Done(); return nil, ctx.Err() })
	for name, cfg := range map[string]task.Config[int]{
		"a rate":              {Source: &watched{shelf: newShelf(5)}, Rate: 0.05, Handle: sleeper(0)},
		"a backoff":           {Source: &watched{shelf: newShelf(5)}, Backoff: task.Backoff{Min: 20 * second}, Handle: failing},
		"slow handlers":       {Source: &watched{shelf: newShelf(5)}, Handle: sleeper(time.Minute)},
		"no work":             {Source: &watched{shelf: newShelf(0)}, Handle: sleeper(0)},
		"a claim that blocks": {Source: blocking, Handle: sleeper(0)},
	} {
		fakeTime(t, name, func(t *testing.T) { start(t, cfg).wantNoStall(time.Minute) })
	}
}

func TestThrottledClears(t *testing.T) {
	for name, mend := range map[string]bool{"when other items succeed": true, "when the task is idle": false} {
		fakeTime(t, name, func(t *testing.T) {
			s := newShelf(400)
			for _, r := range s.rows[:200] {
				r.attempts = 1
			}
			for _, r := range s.rows[200:] {
				r.due = time.Now().Add(map[bool]time.Duration{true: 2 * second, false: time.Hour}[mend])
			}
			r := start(t, task.Config[int]{Source: s, Attempts: 2, Handle: func(ctx context.Context, it task.Item[int]) error {
				if it.Attempt > 1 {
					return errors.New("down")
				}
				return sleeper(second)(ctx, it)
			}})
			if failing, later := r.at(second), r.at(8*second); !failing.Throttled || later.Throttled {
				t.Errorf("throttled is %v and then %v", failing.Throttled, later.Throttled)
			}
		})
	}
}

func TestAShortageInThisProcess(t *testing.T) {
	fakeTime(t, "slows the task and spends no attempt", func(t *testing.T) {
		var open, calls atomic.Int64
		r := start(t, task.Config[int]{Source: newShelf(600), Workers: 200, Attempts: 1, Handle: func(context.Context, task.Item[int]) error {
			calls.Add(1)
			defer open.Add(-1)
			if open.Add(1) > 20 {
				return task.Permanent(syscall.EMFILE)
			}
			time.Sleep(second)
			return nil
		}})
		if stats := r.at(40 * second); stats.Done != 600 || calls.Load() > 900 || r.logged("short of file descriptors") == 0 {
			t.Errorf("%d calls, %+v", calls.Load(), stats)
		}
	})
	fakeTime(t, "is a stall if it lasts, and does not spin", func(t *testing.T) {
		var calls atomic.Int64
		r := start(t, task.Config[int]{Source: newShelf(100), Workers: 4, Handle: func(context.Context, task.Item[int]) error {
			if calls.Add(1) > 45 {
				return nil
			}
			return syscall.ENFILE
		}})
		r.wantStall(8*second, task.StallHandlers, "short of file descriptors")
		r.wantStall(15*second, "", "")
	})
}
