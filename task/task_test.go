package task_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/task"
)

// shelf is a durable source in memory, so that a task can be tested on fake time.
type shelf struct {
	mu       sync.Mutex
	rows     []*shelfRow
	down     bool
	mostHeld int
	locked   int             // the row whose results cannot be recorded yet
	lease    context.Context // of the next delivery
}

type shelfRow struct {
	n, attempts int
	state       string // "", claimed, done, dead or abandoned
	due         time.Time
}

func newShelf(n int) *shelf {
	s := new(shelf)
	for i := range n {
		s.rows = append(s.rows, &shelfRow{n: i + 1})
	}
	return s
}

func (s *shelf) Open(context.Context, task.OpenOptions) (task.Session[int], error) { return s, nil }
func (s *shelf) Close(context.Context) error                                       { return nil }

func (s *shelf) setDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

func (s *shelf) count(state string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.rows {
		if r.state == state {
			n++
		}
	}
	return n
}

func (s *shelf) Claim(_ context.Context, d task.Demand) (c task.Claimed[int], _ error) {
	time.Sleep(time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return c, errors.New("down")
	}
	open, held := 0, 0
	take := func(r *shelfRow, left *int) {
		if r.state == "" && *left > 0 && len(c.Deliveries) < d.Max && !r.due.After(time.Now()) {
			*left--
			r.state = "claimed"
			c.Deliveries = append(c.Deliveries, task.Delivery[int]{
				Receipt: r, Lease: s.lease, Item: task.Item[int]{Value: r.n, Key: strconv.Itoa(r.n), Attempt: r.attempts + 1},
			})
			s.lease = nil
		}
	}
	for _, r := range s.rows {
		if r.attempts > 0 {
			take(r, &d.Retries)
		}
	}
	for _, r := range s.rows {
		if r.attempts == 0 {
			take(r, &d.Fresh)
		}
		if r.state == "claimed" {
			held++
		}
		if r.state == "" || r.state == "claimed" {
			open++
		}
	}
	s.mostHeld, c.Drained = max(s.mostHeld, held), open == 0
	return c, nil
}

func (s *shelf) Settle(_ context.Context, results []task.Result) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return errors.New("down")
	}
	later := task.BatchError{}
	for i, result := range results {
		r, _ := result.Receipt.(*shelfRow)
		if r.n == s.locked && result.Outcome == task.Done {
			later[i] = task.RetryAfter(time.Second, errors.New("locked"))
			continue
		}
		r.state = map[task.Outcome]string{task.Done: "done", task.Dead: "dead", task.Abandoned: "abandoned"}[result.Outcome]
		if r.due = time.Now().Add(result.Delay); result.Outcome == task.Retry || result.Outcome == task.Dead {
			r.attempts++
		}
	}
	if len(later) > 0 {
		return later
	}
	return nil
}

// runFor runs a task in an app with a budget of 10 s, and stops it after d unless it ends first.
func runFor(d time.Duration, t *task.Task) (lastcall.Report, error) {
	app := lastcall.New(lastcall.Config{Budget: 10 * time.Second, Logger: slog.New(slog.DiscardHandler)})
	app.Add(t)
	defer time.AfterFunc(d, func() { app.Stop("test") }).Stop()
	err := app.Run(context.Background())
	return app.Report(), err
}

func sleeper(d time.Duration) func(context.Context, task.Item[int]) error {
	return func(ctx context.Context, _ task.Item[int]) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func fakeTime(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { faketime.Test(t, test) })
}

func TestConfigFaultsComeAtOnce(t *testing.T) {
	err := task.New(task.Config[int]{Workers: -1, BatchSize: 5, Rate: -1, Backoff: task.Backoff{Min: 2, Max: 1}}).Run(t.Context())
	for _, field := range []string{"Name", "Source", "Handle", "Workers", "BatchSize", "Rate", "Backoff.Max"} {
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), field+": ") {
			t.Errorf("no fault for %s in: %v", field, err)
		}
	}
}

func TestClaimingAhead(t *testing.T) {
	fakeTime(t, "slow work is left for other processes", func(t *testing.T) {
		s := newShelf(100)
		// A worker's next claim may overtake the recording of its last result, so what counts is the rows not yet handled.
		var handled atomic.Int64
		_, _ = runFor(10*time.Second, task.New(task.Config[int]{Name: "t", Source: s, Workers: 4, Handle: func(context.Context, task.Item[int]) error {
			time.Sleep(time.Second)
			if unhandled := 100 - s.count("") - int(handled.Load()); unhandled > 4 {
				t.Errorf("%d rows are claimed for 4 workers", unhandled)
			}
			handled.Add(1)
			return nil
		}}))
		if done := s.count("done"); done != 40 {
			t.Errorf("finished %d, want 40", done)
		}
	})
	fakeTime(t, "what was claimed ahead goes back when the work turns slow", func(t *testing.T) {
		s := newShelf(5000)
		time.AfterFunc(5*time.Second, func() {
			if held := s.count("claimed"); held != 2 {
				t.Errorf("%d are held, want 2", held)
			}
		})
		_, _ = runFor(6*time.Second, task.New(task.Config[int]{Name: "t", Source: s, Workers: 2, Handle: func(ctx context.Context, it task.Item[int]) error {
			return sleeper(time.Duration(it.Value/1000)*time.Hour)(ctx, it)
		}}))
		if s.mostHeld < 500 {
			t.Errorf("fast work was claimed only %d at a time", s.mostHeld)
		}
	})
}

func TestLimits(t *testing.T) {
	fakeTime(t, "rate", func(t *testing.T) {
		s := newShelf(1000)
		_, _ = runFor(10*time.Second, task.New(task.Config[int]{Name: "t", Source: s, Workers: 50, Rate: 20, Handle: sleeper(0)}))
		if done := s.count("done"); done != 200 || s.mostHeld > 5 {
			t.Errorf("finished %d and held %d, want 200 and a few", done, s.mostHeld)
		}
	})
	fakeTime(t, "a slow rate claims an item only when its turn is near", func(t *testing.T) {
		s := newShelf(10)
		time.AfterFunc(90*time.Second, func() {
			if done, held := s.count("done"), s.count("claimed"); done != 2 || held != 0 {
				t.Errorf("%d done and %d held, want 2 and 0", done, held)
			}
		})
		_, _ = runFor(100*time.Second, task.New(task.Config[int]{Name: "t", Source: s, Workers: 4, Rate: 1.0 / 60, Handle: sleeper(0)}))
	})
	fakeTime(t, "a timeout costs an attempt", func(t *testing.T) {
		tk := task.New(task.Config[int]{Name: "t", Source: newShelf(1), Timeout: time.Second, Attempts: 2, UntilEmpty: true, Handle: sleeper(time.Hour)})
		_, err := runFor(time.Minute, tk)
		if stats := tk.Stats(); err == nil || stats.Retried != 1 || stats.Dead != 1 || !strings.Contains(stats.LastError, "timed out after 1s") {
			t.Errorf("%v, %+v", err, stats)
		}
	})
	fakeTime(t, "a failing backlog is slowed to the floor, and one success lifts it", func(t *testing.T) {
		s := newShelf(5000)
		var mended atomic.Bool
		tk := task.New(task.Config[int]{Name: "t", Source: s, Workers: 8, Backoff: task.Backoff{Min: time.Hour}, Handle: func(context.Context, task.Item[int]) error {
			if mended.Load() {
				return nil
			}
			return errors.New("down")
		}})
		time.AfterFunc(10*time.Second, func() { mended.Store(true) })
		_, _ = runFor(11*time.Second, tk)
		if stats := tk.Stats(); stats.Retried < 950 || stats.Retried > 1200 || stats.Retried+stats.Done != 5000 {
			t.Errorf("%+v", stats)
		}
	})
	fakeTime(t, "slow retries leave workers to fresh items", func(t *testing.T) {
		s := newShelf(200)
		for _, r := range s.rows[:100] {
			r.attempts = 1
		}
		_, _ = runFor(5*time.Second, task.New(task.Config[int]{Name: "t", Source: s, Workers: 4, Handle: func(ctx context.Context, it task.Item[int]) error {
			return sleeper(time.Duration(it.Attempt-1)*time.Hour)(ctx, it)
		}}))
		if done := s.count("done"); done != 100 {
			t.Errorf("%d fresh items finished, want 100", done)
		}
	})
	fakeTime(t, "pause and resume", func(t *testing.T) {
		s := newShelf(1000)
		tk := task.New(task.Config[int]{Name: "t", Source: s, Handle: sleeper(10 * time.Millisecond), UntilEmpty: true})
		time.AfterFunc(time.Second, tk.Pause)
		time.AfterFunc(time.Minute, func() {
			if done, held := s.count("done"), s.count("claimed"); done > 101 || held != 0 || !tk.Stats().Paused {
				t.Errorf("while paused: %d done, %d held", done, held)
			}
			tk.Resume()
		})
		if _, err := runFor(time.Hour, tk); err != nil || s.count("done") != 1000 {
			t.Errorf("%v, %d done", err, s.count("done"))
		}
	})
}

func TestALostLeaseIsLoggedAndCostsNoAttempt(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		s := newShelf(2)
		lease, lose := context.WithCancelCause(t.Context())
		s.lease = lease
		time.AfterFunc(time.Second, func() { lose(errors.New("no renewal")) })
		var log strings.Builder
		app := lastcall.New(lastcall.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		app.Add(task.New(task.Config[int]{Name: "t", Source: s, Workers: 2, Attempts: 1, UntilEmpty: true, Handle: sleeper(time.Minute)}))
		if err := app.Run(t.Context()); err != nil || s.count("done") != 2 {
			t.Errorf("%v, %d done", err, s.count("done"))
		}
		if text := log.String(); strings.Count(text, "item handed back") != 1 || !strings.Contains(text, `item=1 error="no renewal"`) {
			t.Errorf("the log does not name the one item and the cause:\n%s", text)
		}
	})
}

// frozenLease has ended, but like one in a process that just woke it has not yet closed its channel.
type frozenLease struct {
	context.Context
	until time.Time
}

func (l frozenLease) Err() error {
	if time.Now().After(l.until) {
		return context.DeadlineExceeded
	}
	return nil
}

func TestAnItemIsNotHandledUnderALeaseThatHasEnded(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		s := newShelf(1)
		s.lease = frozenLease{context.Background(), time.Now().Add(-time.Second)}
		job := task.New(task.Config[int]{Name: "t", Source: s, Attempts: 1, UntilEmpty: true, Handle: func(context.Context, task.Item[int]) error {
			return nil
		}})
		_, err := runFor(time.Hour, job)
		if handedBack := job.Stats().HandedBack; err != nil || handedBack != 1 || s.count("done") != 1 {
			t.Errorf("%v, %d handed back, %d done", err, handedBack, s.count("done"))
		}
	})
}

func TestAnErrorThatOutrunsTheEndOfItsLeaseCostsNoAttempt(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		s, calls := newShelf(1), 0
		s.lease = frozenLease{context.Background(), time.Now().Add(time.Second)}
		_, err := runFor(time.Hour, task.New(task.Config[int]{Name: "t", Source: s, Attempts: 1, UntilEmpty: true, Handle: func(context.Context, task.Item[int]) error {
			if calls++; calls > 1 {
				return nil
			}
			time.Sleep(time.Minute)
			return errors.New("timed out")
		}}))
		if err != nil || s.count("done") != 1 {
			t.Errorf("%v, %d dead", err, s.count("dead"))
		}
	})
}

func TestHandlersThatMisbehave(t *testing.T) {
	fakeTime(t, "one that never returns is named and keeps its lease", func(t *testing.T) {
		s, thaw := newShelf(20), make(chan struct{})
		defer close(thaw)
		tk := task.New(task.Config[int]{Name: "t", Source: s, Workers: 2, Timeout: time.Second, Handle: func(_ context.Context, it task.Item[int]) error {
			if it.Value == 1 {
				<-thaw
			}
			return nil
		}})
		time.AfterFunc(4*time.Second, func() {
			if stats := tk.Stats(); stats.Stuck != 1 || stats.Done != 19 {
				t.Errorf("%+v", stats)
			}
		})
		report, err := runFor(5*time.Second, tk)
		items := report.Phases[0].Services[0].Items
		if !errors.Is(err, lastcall.ErrCutOff) || s.count("abandoned") != 1 || report.Took > report.Budget ||
			len(items) != 1 || items[0].ID != "1" || !strings.Contains(items[0].Stack, "TestHandlersThatMisbehave") {
			t.Errorf("%v\n%v", err, report)
		}
	})
	fakeTime(t, "one that ends its goroutine costs an attempt", func(t *testing.T) {
		s := newShelf(3)
		_, err := runFor(time.Hour, task.New(task.Config[int]{Name: "t", Source: s, UntilEmpty: true, Handle: func(_ context.Context, it task.Item[int]) error {
			if it.Attempt == 1 {
				runtime.Goexit()
			}
			return nil
		}}))
		if err != nil || s.count("done") != 3 {
			t.Errorf("%v, %d done", err, s.count("done"))
		}
	})
	fakeTime(t, "an error joined to a batch error fails every item", func(t *testing.T) {
		s := newShelf(3)
		_, _ = runFor(time.Hour, task.New(task.Config[int]{Name: "t", Source: s, UntilEmpty: true, Attempts: 1, HandleBatch: func(context.Context, []task.Item[int]) error {
			return errors.Join(task.BatchError{}, errors.New("the flush failed"))
		}}))
		if s.count("dead") != 3 {
			t.Errorf("%d done", s.count("done"))
		}
	})
	fakeTime(t, "no item dies of its batch's error", func(t *testing.T) {
		s := newShelf(10)
		_, _ = runFor(time.Hour, task.New(task.Config[int]{Name: "t", Source: s, UntilEmpty: true, HandleBatch: func(_ context.Context, items []task.Item[int]) error {
			if slices.ContainsFunc(items, func(it task.Item[int]) bool { return it.Value == 7 }) {
				return task.Permanent(errors.New("refused"))
			}
			return nil
		}}))
		if s.count("done") != 9 || s.rows[6].state != "dead" {
			t.Errorf("%d done; item 7 is %q", s.count("done"), s.rows[6].state)
		}
	})
}

func TestOutages(t *testing.T) {
	fakeTime(t, "results wait for the source", func(t *testing.T) {
		s := newShelf(10)
		tk := task.New(task.Config[int]{Name: "t", Source: s, UntilEmpty: true, Handle: sleeper(time.Second)})
		time.AfterFunc(1500*time.Millisecond, func() { s.setDown(true) })
		time.AfterFunc(time.Minute, func() {
			if outage := tk.Stats().Outage; outage != "down" {
				t.Errorf("Outage = %q", outage)
			}
			s.setDown(false)
		})
		if _, err := runFor(time.Hour, tk); err != nil || tk.Stats().Durations.Count != 10 {
			t.Errorf("%v, %+v", err, tk.Stats())
		}
	})
	fakeTime(t, "a retry whose row is locked holds up no other retry", func(t *testing.T) {
		s := newShelf(10)
		s.locked = 1
		for _, r := range s.rows {
			r.attempts = 1
		}
		_, _ = runFor(time.Minute, task.New(task.Config[int]{Name: "t", Source: s, Workers: 2, Handle: sleeper(time.Second)}))
		if done := s.count("done"); done != 9 {
			t.Errorf("%d rows are done, want 9", done)
		}
	})
	fakeTime(t, "a stop names what it could not record", func(t *testing.T) {
		s := newShelf(10)
		time.AfterFunc(1500*time.Millisecond, func() { s.setDown(true) })
		report, err := runFor(5*time.Second, task.New(task.Config[int]{Name: "t", Source: s, Handle: sleeper(time.Second)}))
		if service := report.Phases[0].Services[0]; !errors.Is(err, lastcall.ErrCutOff) || report.Took >= report.Budget || service.Lost != 1 || service.Items[0].ID != "2" {
			t.Errorf("%v\n%v", err, report)
		}
	})
}

func TestPollAndEvery(t *testing.T) {
	fakeTime(t, "a stop finishes the cycle", func(t *testing.T) {
		var mu sync.Mutex
		var sizes []int
		fetches := 0
		source := task.Poll(func(context.Context) ([]int, error) { fetches++; return make([]int, 5), nil })
		_, err := runFor(2500*time.Millisecond, task.New(task.Config[int]{Name: "t", Source: source, BatchSize: 4, HandleBatch: func(ctx context.Context, items []task.Item[int]) error {
			mu.Lock()
			sizes = append(sizes, len(items))
			mu.Unlock()
			return sleeper(time.Second)(ctx, items[0])
		}}))
		if got := fmt.Sprint(err, fetches, sizes); got != "<nil> 2 [4 1 4 1]" {
			t.Errorf("error, fetches, batches = %s", got)
		}
	})
	fakeTime(t, "what the budget cuts off is named", func(t *testing.T) {
		source := task.Poll(func(context.Context) ([]int, error) { return make([]int, 3), nil })
		report, err := runFor(time.Second, task.New(task.Config[int]{Name: "t", Source: source, Handle: sleeper(8 * time.Second)}))
		if !errors.Is(err, lastcall.ErrCutOff) || report.Finished != 1 || report.Lost != 2 || len(report.Phases[0].Services[0].Items) != 2 {
			t.Errorf("%v\n%v", err, report)
		}
	})
	fakeTime(t, "ticks never overlap and never pile up", func(t *testing.T) {
		began := time.Now()
		var ticks []time.Duration
		_, err := runFor(7500*time.Millisecond, task.New(task.Config[time.Time]{Name: "t", Source: task.Every(time.Second), Workers: 4,
			Handle: func(_ context.Context, it task.Item[time.Time]) error {
				if ticks = append(ticks, it.Value.Sub(began)); len(ticks) == 2 {
					time.Sleep(3500 * time.Millisecond)
				}
				return errors.New("the next tick is the retry")
			}}))
		if got := fmt.Sprint(err, ticks); got != "<nil> [0s 1s 4.5s 5s 6s 7s]" {
			t.Error(got)
		}
	})
}

// Whenever the stop comes, an item is marked exactly if its handler succeeded, and nothing stays claimed.
func TestStopAtAnyMomentLosesNothing(t *testing.T) {
	faketime.Prepare(t)
	rapid.Check(t, func(rt *rapid.T) {
		millis := func(name string, most int) time.Duration {
			return time.Duration(rapid.IntRange(0, most).Draw(rt, name)) * time.Millisecond
		}
		cfg := task.Config[int]{Name: "t", Workers: rapid.IntRange(1, 8).Draw(rt, "workers"), BatchSize: rapid.IntRange(1, 5).Draw(rt, "batch")}
		cfg.Rate, cfg.Backoff.Min = float64(rapid.IntRange(0, 2).Draw(rt, "rate")*500), time.Millisecond
		work, stopAt, slow := millis("work", 20), millis("stop", 300), rapid.IntRange(1, 400).Draw(rt, "slow item")
		rapid.SyncTest(rt, func(rt *rapid.T) {
			s := newShelf(200)
			succeeded := make([]atomic.Int32, 201)
			cfg.Source, cfg.HandleBatch = s, func(ctx context.Context, items []task.Item[int]) error {
				failed := task.BatchError{}
				for i, it := range items {
					switch {
					case it.Value == slow:
						failed[i] = sleeper(time.Hour)(ctx, it)
					case it.Value%9 == 0 && it.Attempt == 1:
						failed[i] = errors.New("not yet")
					default:
						time.Sleep(work)
						succeeded[it.Value].Add(1)
					}
				}
				return failed
			}
			if report, err := runFor(stopAt, task.New(cfg)); err != nil {
				rt.Fatalf("%v\n%v", err, report)
			}
			for _, r := range s.rows {
				if n := succeeded[r.n].Load(); n > 1 || r.state != []string{"", "done"}[n] || r.n%9 != 0 && r.attempts > 0 {
					rt.Fatalf("item %+v succeeded %d times", r, n)
				}
			}
		})
	})
}
