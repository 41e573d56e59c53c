package task_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/task"
)

const (
	minute = time.Minute
	grace  = 72 * time.Hour
)

var (
	errRefused = &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	err401     = errors.New("401")
	err500     = errors.New("500")
	err503     = task.Unavailable(errors.New("503"))
)

// downUntil answers with err, or hangs if that is nil, until the given time.
func downUntil(end time.Duration, err error) func(context.Context, int, time.Duration) error {
	return func(ctx context.Context, _ int, at time.Duration) error {
		if at >= end {
			return nil
		}
		if err == nil {
			<-ctx.Done()
			return errors.New("no answer")
		}
		return err
	}
}

func TestAnOutageKillsNothingAndEndsByItself(t *testing.T) {
	const back, timeout = 10 * minute, 10 * second
	sources := map[string]func(n int) task.Source[int]{
		"a source that heeds Untried": func(n int) task.Source[int] { return depotOf(n) },
		"a plain source":              func(n int) task.Source[int] { return newShelf(n) },
		"a volatile source": func(n int) task.Source[int] {
			return task.Poll(func(context.Context) (values []int, _ error) {
				values, n = make([]int, n), 0
				return values, nil
			})
		},
	}
	for kind, err := range map[string]error{"off": errRefused, "503": err503, "401": err401, "hanging": nil} {
		for name, source := range sources {
			fakeTime(t, kind+", "+name, func(t *testing.T) {
				receiver, handle := answering(downUntil(back, err))
				r := start(t, task.Config[int]{Source: source(150), Workers: 8, Attempts: 3, Timeout: timeout, OutageGrace: grace, Handle: handle})
				for at := 20 * second; at < back; at += 7 * second {
					r.wantStall(at, task.StallDestination, "")
				}
				recovered := r.whenDone(150, time.Hour) - back
				if probes := receiver.callsBetween(minute, back); probes < 10 || probes > 20 || recovered > 32*second+timeout {
					t.Errorf("%d probes, and all done %v after its return", probes, recovered)
				}
				if stats := r.at(back + minute); stats.Dead != 0 || stats.Retried > 5 || stats.Stall != nil || stats.Throttled {
					t.Errorf("%+v", stats)
				}
			})
		}
	}
}

func TestOutagesOfTheDestination(t *testing.T) {
	fakeTime(t, "a lone item waits for free, and does not hold up a new one", func(t *testing.T) {
		source := depotOf(1)
		receiver, handle := answering(func(_ context.Context, value int, _ time.Duration) error { return map[int]error{1: err503}[value] })
		r := start(t, task.Config[int]{Source: source, Attempts: 1, OutageGrace: grace, Handle: handle})
		r.wantStall(6*second, task.StallDestination, "503")
		r.wantStall(10*minute, task.StallDestination, "503")
		if stats, calls := r.Stats(), receiver.callsBetween(0, time.Hour); stats.Dead != 0 || stats.LastError != "503" || calls > 26 {
			t.Errorf("%d calls, %+v", calls, stats)
		}
		source.add(0, 1)
		if took := r.whenDone(1, time.Hour) - 10*minute; took > second {
			t.Errorf("the new item took %v", took)
		}
		if stats := r.at(11 * minute); stats.Dead != 1 {
			t.Errorf("the item outlived another's success: %+v", stats)
		}
	})
	fakeTime(t, "items that have failed before are spared and probed too", func(t *testing.T) {
		receiver, handle := answering(func(_ context.Context, value int, at time.Duration) error {
			if at > second {
				return errRefused
			}
			return map[int]error{0: err500}[value%2]
		})
		r := start(t, task.Config[int]{Source: depotOf(100), Attempts: 5, Backoff: task.Backoff{Min: 2 * second}, OutageGrace: grace, Handle: handle})
		if stats, probes := r.at(10*minute), receiver.callsBetween(minute, 10*minute); stats.Dead != 0 || probes > 20 {
			t.Errorf("%d probes, %+v", probes, stats)
		}
	})
	fakeTime(t, "calls ramp up", func(t *testing.T) {
		receiver, handle := answering(downUntil(minute, err503))
		r := start(t, task.Config[int]{Source: depotOf(3000), Workers: 8, OutageGrace: grace, Handle: handle})
		first := r.whenDone(1, time.Hour)
		all := r.whenDone(3000, time.Hour)
		if calls := receiver.callsBetween(first, first+second); calls > 60 || all-first > 5*second {
			t.Errorf("%d calls in the first second, and all done after %v", calls, all-first)
		}
	})
	fakeTime(t, "failures count again when the grace is used up", func(t *testing.T) {
		_, handle := answering(downUntil(time.Hour, err503))
		r := start(t, task.Config[int]{Source: depotOf(20), Attempts: 3, OutageGrace: 5 * minute, Handle: handle})
		if before, after := r.at(5*minute-second), r.at(6*minute); before.Retried != 0 || after.Dead != 20 || after.Stall != nil {
			t.Errorf("%+v\n%+v", before, after)
		}
	})
	fakeTime(t, "with no grace they count from the start", func(t *testing.T) {
		_, handle := answering(downUntil(time.Hour, err503))
		if stats := start(t, task.Config[int]{Source: depotOf(20), Attempts: 3, Handle: handle}).at(5 * second); stats.Dead != 20 {
			t.Errorf("%+v", stats)
		}
	})
	fakeTime(t, "a permanent error still kills", func(t *testing.T) {
		_, handle := answering(func(_ context.Context, value int, _ time.Duration) error {
			if value == 20 {
				return task.Permanent(err503)
			}
			return err503
		})
		if stats := start(t, task.Config[int]{Source: depotOf(20), OutageGrace: grace, Handle: handle}).at(minute); stats.Dead != 1 {
			t.Errorf("%+v", stats)
		}
	})
	fakeTime(t, "a batch's error begins one, and probes are single items", func(t *testing.T) {
		began := time.Now()
		r := start(t, task.Config[int]{Source: depotOf(150), Attempts: 2, OutageGrace: grace, HandleBatch: func(_ context.Context, items []task.Item[int]) error {
			at := time.Since(began)
			if at > second && at < minute && len(items) > 1 {
				t.Errorf("a probe of %d items", len(items))
			}
			return map[bool]error{true: err401}[at < minute]
		}})
		if stats := r.at(2 * minute); stats.Done != 150 {
			t.Errorf("%+v", stats)
		}
	})
	fakeTime(t, "the stall clears with a pause, and when the items are gone", func(t *testing.T) {
		s := newShelf(20)
		_, handle := answering(downUntil(time.Hour, err503))
		r := start(t, task.Config[int]{Source: s, OutageGrace: grace, Handle: handle})
		r.wantStall(10*second, task.StallDestination, "503")
		r.Pause()
		r.wantStall(11*second, "", "")
		r.Resume()
		r.wantStall(20*second, task.StallDestination, "503")
		s.mu.Lock()
		s.rows = nil
		s.mu.Unlock()
		r.wantStall(40*second, "", "")
	})
	fakeTime(t, "a stop does not wait for it", func(t *testing.T) {
		_, handle := answering(downUntil(time.Hour, err503))
		s := newShelf(20)
		report, err := runFor(minute, task.New(task.Config[int]{Name: "t", Source: s, OutageGrace: grace, Handle: handle}))
		if err != nil || time.Duration(report.Took) > second || s.count("") != 20 {
			t.Errorf("%v\n%v", err, report)
		}
		fetch := task.Poll(func(context.Context) ([]int, error) { return make([]int, 20), nil })
		report, _ = runFor(minute, task.New(task.Config[int]{Name: "t", Source: fetch, OutageGrace: grace, Handle: handle}))
		if report.Lost != 20 || time.Duration(report.Took) > 5*second {
			t.Error(report)
		}
	})
}

func TestBadItemsAreNoOutage(t *testing.T) {
	for kind, err := range map[string]error{"500": err500, "503": err503} {
		fakeTime(t, kind+": they die on schedule among healthy ones", func(t *testing.T) {
			source := new(depot)
			_, handle := answering(func(_ context.Context, value int, _ time.Duration) error {
				return map[bool]error{true: err}[value%10 == 0 && value <= 100]
			})
			r := start(t, task.Config[int]{Source: source, Workers: 4, Attempts: 3, OutageGrace: grace, Handle: handle})
			for range 100 {
				source.add(0, 10)
				time.Sleep(100 * time.Millisecond)
			}
			if stats := r.at(10200 * time.Millisecond); stats.Dead != 10 || stats.Done != 990 {
				t.Errorf("%+v", stats)
			}
		})
		for _, c := range []struct {
			name    string
			source  func() task.Source[int]
			backoff time.Duration
			within  time.Duration
		}{
			{"a source that heeds Untried", func() task.Source[int] { return depotOf(220) }, minute, second},
			{"a plain source", func() task.Source[int] { return newShelf(220) }, second, 6 * second},
		} {
			fakeTime(t, kind+": twenty at the head do not hold up the rest, with "+c.name, func(t *testing.T) {
				_, handle := answering(func(_ context.Context, value int, _ time.Duration) error {
					return map[bool]error{true: err}[value <= 20]
				})
				r := start(t, task.Config[int]{Source: c.source(), Workers: 8, Attempts: 2, Backoff: task.Backoff{Min: c.backoff}, OutageGrace: grace, Handle: handle})
				if took := r.whenDone(200, time.Hour); took > c.within {
					t.Errorf("the healthy ones took %v", took)
				}
				if stats := r.at(5 * minute); kind == "500" && stats.Dead != 20 {
					t.Errorf("%+v", stats)
				}
			})
		}
	}
}

func TestALongRunOfBadItemsIsPassedEvenIfTheSourceOffersThemFirst(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		_, handle := answering(func(_ context.Context, value int, _ time.Duration) error {
			return map[bool]error{true: err500}[value <= 200]
		})
		r := start(t, task.Config[int]{Source: newShelf(400), Workers: 8, OutageGrace: grace, Handle: handle})
		if first := r.whenDone(1, time.Hour); first > minute {
			t.Errorf("the first healthy item took %v", first)
		}
	})
}

// limiter reports whether a receiver takes a call at the given time.
type limiter func(at time.Duration) bool

func fixedWindow(calls int, window time.Duration) limiter {
	counts := map[time.Duration]int{}
	return func(at time.Duration) bool {
		counts[at/window]++
		return counts[at/window] <= calls
	}
}

func slidingWindow(calls int) limiter {
	var taken []time.Duration
	return func(at time.Duration) bool {
		if len(taken) >= calls && at-taken[len(taken)-calls] < second {
			return false
		}
		taken = append(taken, at)
		return true
	}
}

func tokenBucket(rate, burst float64) limiter {
	tokens, filled := burst, time.Duration(0)
	return func(at time.Duration) bool {
		tokens, filled = min(tokens+(at-filled).Seconds()*rate, burst), at
		if tokens < 1 {
			return false
		}
		tokens--
		return true
	}
}

func limitedBy(takes limiter, retryAfter time.Duration) func(context.Context, int, time.Duration) error {
	var mu sync.Mutex
	return func(_ context.Context, _ int, at time.Duration) error {
		mu.Lock()
		defer mu.Unlock()
		if takes(at) {
			return nil
		}
		return task.RateLimited(retryAfter, nil)
	}
}

func TestTheTaskFindsThePaceOfARateLimit(t *testing.T) {
	for _, retryAfter := range []time.Duration{0, second / 2, second} {
		for name, c := range map[string]struct {
			takes  limiter
			items  int
			within time.Duration
		}{
			"5 a second in fixed windows":     {fixedWindow(5, second), 150, 35 * second},
			"5 a second in a sliding window":  {slidingWindow(5), 150, 36 * second},
			"5 a second from a bucket":        {tokenBucket(5, 5), 150, 35 * second},
			"5 a second with no bursts":       {tokenBucket(5, 1), 150, 45 * second},
			"200 a second from a bucket":      {tokenBucket(200, 200), 3000, 18 * second},
			"50 in each window of 20 seconds": {fixedWindow(50, 20*second), 200, 90 * second},
		} {
			fakeTime(t, fmt.Sprint(name, ", told to wait ", retryAfter), func(t *testing.T) {
				receiver, handle := answering(limitedBy(c.takes, retryAfter))
				r := start(t, task.Config[int]{Source: depotOf(c.items), Workers: 8, Attempts: 1, Handle: handle})
				took := r.whenDone(int64(c.items), 10*minute)
				calls := receiver.callsBetween(0, time.Hour)
				if took > c.within || calls > 2*c.items || r.logged("stalled") > 0 {
					t.Errorf("%d calls in %v, %+v", calls, took, r.Stats())
				}
			})
		}
	}
}

func TestRateLimits(t *testing.T) {
	refuse := func(d time.Duration, which func(value int, at time.Duration) bool) (*receiver, func(context.Context, task.Item[int]) error) {
		return answering(func(_ context.Context, value int, at time.Duration) error {
			return map[bool]error{true: task.RateLimited(d, nil)}[which(value, at)]
		})
	}
	fakeTime(t, "one item's wait binds only itself", func(t *testing.T) {
		_, handle := refuse(minute, func(value int, at time.Duration) bool { return value == 1 && at < second })
		r := start(t, task.Config[int]{Source: depotOf(100), Attempts: 1, Handle: handle})
		if others, all := r.whenDone(99, time.Hour), r.whenDone(100, time.Hour); others > second || all < minute || all > minute+second {
			t.Errorf("the others took %v, and all %v", others, all)
		}
	})
	fakeTime(t, "several make the task wait, but for no more than 30 s", func(t *testing.T) {
		receiver, handle := refuse(time.Hour, func(_ int, at time.Duration) bool { return at < second })
		r := start(t, task.Config[int]{Source: depotOf(1004), Workers: 4, Handle: handle})
		if took, calls := r.whenDone(990, time.Hour), receiver.callsBetween(second, 30*second); took > 35*second || calls > 0 || r.Stats().Done > 1001 {
			t.Errorf("%d calls during the wait, and the rest took %v", calls, took)
		}
	})
	fakeTime(t, "full speed returns when the limit is gone", func(t *testing.T) {
		takes := fixedWindow(5, second)
		_, handle := answering(limitedBy(func(at time.Duration) bool { return at > 10*second || takes(at) }, second))
		if took := start(t, task.Config[int]{Source: depotOf(3000), Workers: 8, Handle: handle}).whenDone(3000, time.Hour); took > 27*second {
			t.Errorf("it took %v", took)
		}
	})
	fakeTime(t, "items with a limit of their own stop slowing the others", func(t *testing.T) {
		_, handle := refuse(second, func(value int, _ time.Duration) bool { return value <= 6 })
		// Each of the six is evidence of a limit once, and a found pace lasts 15 s. Which of them is refused
		// while the task waits depends on the workers' order, so a second pace may follow the first.
		if took := start(t, task.Config[int]{Source: depotOf(3006), Workers: 4, Handle: handle}).whenDone(3000, 5*minute); took > 2*15*second {
			t.Errorf("it took %v", took)
		}
	})
	for _, grace := range []time.Duration{0, 20 * minute} {
		fakeTime(t, fmt.Sprint("refusals count once nothing has succeeded for long, with a grace of ", grace), func(t *testing.T) {
			_, handle := refuse(5*second, func(int, time.Duration) bool { return true })
			r := start(t, task.Config[int]{Source: depotOf(5), Attempts: 2, OutageGrace: grace, PollInterval: second, Handle: handle})
			r.wantStall(50*second, "", "")
			r.wantStall(70*second, task.StallDestination, "rate limited")
			free := max(grace, 10*minute)
			if before, after := r.at(free-second), r.at(free+2*minute); before.Retried != 0 || after.Dead != 5 {
				t.Errorf("%+v\n%+v", before, after)
			}
		})
	}
}
