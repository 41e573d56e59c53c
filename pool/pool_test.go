package pool_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/pool"
)

func nothing(context.Context) error { return nil }

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return context.Cause(ctx)
}

func sleeping(d time.Duration) func(context.Context) error {
	return func(context.Context) error { time.Sleep(d); return nil }
}

func submit(t *testing.T, p *pool.Pool, name string, fn func(context.Context) error) {
	t.Helper()
	if err := p.Submit(t.Context(), name, fn); err != nil {
		t.Fatalf("Submit(%s): %v", name, err)
	}
}

func drain(t *testing.T, p *pool.Pool) {
	t.Helper()
	p.Shutdown()
	if err := p.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got error %v, want %v", got, want)
	}
}

func names(jobs []pool.Job) (names []string) {
	for _, j := range jobs {
		names = append(names, j.Name)
	}
	return names
}

func TestEveryWorkerIsUsedAndNoMore(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Workers: 50})
		for range 2 { // new workers, then idle ones
			for range 120 {
				submit(t, p, "job", sleeping(time.Second))
			}
			for _, want := range []int{50, 50, 20, 0} {
				synctest.Wait()
				if got := p.Stats().InFlight; got != want {
					t.Errorf("%d jobs are running, want %d", got, want)
				}
				time.Sleep(time.Second)
			}
		}
		drain(t, p)
	})
}

func TestJobsAndBlockedCallersKeepTheirOrder(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Workers: 1, Queue: 40})
		var order []int
		for i := range 100 {
			go p.Submit(t.Context(), "job", func(context.Context) error {
				time.Sleep(time.Second)
				order = append(order, i)
				return nil
			})
			synctest.Wait()
		}
		if s := p.Stats(); s.InFlight != 1 || s.Queued != 40 || s.Blocked != 59 {
			t.Errorf("stats: %+v", s)
		}
		time.Sleep(time.Hour)
		drain(t, p)
		if len(order) != 100 || !slices.IsSorted(order) {
			t.Errorf("order: %v", order)
		}
	})
}

func TestRejectAcceptsExactlyWorkersPlusQueue(t *testing.T) {
	for queue, room := range map[int]int{pool.NoQueue: 2, 3: 5, 0: 1026} {
		faketime.Test(t, func(t *testing.T) {
			p := pool.New(pool.Config{Workers: 2, Queue: queue, WhenFull: pool.Reject})
			for range room {
				submit(t, p, "fits", sleeping(time.Second))
			}
			wantErr(t, p.Submit(t.Context(), "extra", nothing), pool.ErrFull)
			drain(t, p)
			if s := p.Stats(); s.Done != int64(room) || s.Rejected != 1 {
				t.Errorf("stats: %+v", s)
			}
		})
	}
}

func TestTheLargestQueueCostsNothingUntilUsed(t *testing.T) {
	p := pool.New(pool.Config{Workers: 4, Queue: math.MaxInt, WhenFull: pool.Reject})
	submit(t, p, "job", nothing)
	drain(t, p)
}

func TestAJobRunInItsCallerIsWaitedForAndCancelled(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		var failure error
		p := pool.New(pool.Config{
			Workers: 1, Queue: pool.NoQueue, WhenFull: pool.RunInCaller,
			OnError: func(_ string, err error) { failure = err },
		})
		submit(t, p, "on the worker", sleeping(time.Second))
		returned := make(chan error, 1)
		go func() { returned <- p.Submit(t.Context(), "in the caller", untilCancelled) }()
		time.Sleep(time.Minute)
		p.Shutdown()
		if len(returned) > 0 || p.State() != pool.ShuttingDown {
			t.Fatalf("the job was not waited for: %+v", p.Stats())
		}
		p.Abort()
		wantErr(t, <-returned, nil)
		wantErr(t, failure, pool.ErrAborted)
		wantErr(t, p.Wait(t.Context()), nil)
	})
}

func TestTheCallersContextBoundsOnlyAdmission(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Workers: 1, Queue: pool.NoQueue})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantErr(t, p.Submit(ctx, "outlives", func(ctx context.Context) error {
			time.Sleep(time.Minute)
			return ctx.Err()
		}), nil)
		wantErr(t, p.Submit(ctx, "gives up", nothing), context.DeadlineExceeded)
		time.Sleep(time.Hour)
		wantErr(t, p.Submit(ctx, "too late", nothing), context.DeadlineExceeded)
		drain(t, p)
		if s := p.Stats(); s.Done != 1 || s.Failed != 0 {
			t.Errorf("stats: %+v", s)
		}
	})
}

func TestTheFourStates(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Workers: 1, Queue: 2, OnError: func(string, error) {}})
		wantState := func(want pool.State) {
			t.Helper()
			synctest.Wait()
			var got pool.State
			text, _ := p.State().MarshalText()
			if err := got.UnmarshalText(text); err != nil || got != want {
				t.Fatalf("state %v (%v), want %v", got, err, want)
			}
		}
		submit(t, p, "slow to cancel", func(ctx context.Context) error {
			defer time.Sleep(time.Second)
			return untilCancelled(ctx)
		})
		submit(t, p, "a", nothing)
		submit(t, p, "b", nothing)
		blocked := make(chan error)
		go func() { blocked <- p.Submit(t.Context(), "blocked", nothing) }()
		wantState(pool.Running)

		p.Shutdown()
		wantState(pool.ShuttingDown)
		wantErr(t, <-blocked, pool.ErrClosed)
		wantErr(t, p.Submit(t.Context(), "late", nothing), pool.ErrClosed)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		wantErr(t, p.Wait(ctx), context.DeadlineExceeded)

		if got := names(p.Abort()); !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("Abort returned %v", got)
		}
		p.Shutdown()
		wantState(pool.Aborting)
		if again := p.Abort(); again != nil {
			t.Errorf("a second Abort returned %v", names(again))
		}

		time.Sleep(time.Second)
		wantState(pool.Terminated)
		wantErr(t, p.Wait(ctx), nil)
		want := pool.Stats{State: pool.Terminated, Workers: 1, QueueCapacity: 2, Failed: 1, Dropped: 2, Rejected: 2}
		if got := p.Stats(); got != want {
			t.Errorf("stats %+v, want %+v", got, want)
		}
	})
}

func TestPanicsAndGoexitCostNoWorker(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		boom := errors.New("boom")
		failures := map[string]error{}
		p := pool.New(pool.Config{Workers: 1, OnError: func(job string, err error) {
			failures[job] = err
			if job == "error" {
				panic("in OnError")
			}
		}})
		submit(t, p, "panic", func(context.Context) error { panic(boom) })
		submit(t, p, "goexit", func(context.Context) error { runtime.Goexit(); return nil })
		submit(t, p, "error", func(context.Context) error { return boom })
		submit(t, p, "fine", nothing)
		drain(t, p)

		panicked, ok := errors.AsType[*pool.PanicError](failures["panic"])
		if !ok || !errors.Is(panicked, boom) || !strings.Contains(string(panicked.Stack), "TestPanicsAndGoexit") {
			t.Errorf("the panic came back as %#v", failures["panic"])
		}
		if s := p.Stats(); len(failures) != 3 || s.Failed != 3 || s.Done != 1 {
			t.Errorf("failures %v, stats %+v", failures, s)
		}
	})
}

func TestBadInputIsRefused(t *testing.T) {
	p := pool.New(pool.Config{Workers: -1, Queue: -2, WhenFull: 7})
	for _, err := range []error{p.Run(t.Context()), p.Submit(t.Context(), "job", nothing), quietApp(0, p).Run(t.Context())} {
		wantErr(t, err, lastcall.ErrConfig)
		for _, field := range []string{"Workers:", "Queue:", "WhenFull:"} {
			if strings.Count(fmt.Sprint(err), field) != 1 {
				t.Errorf("want %s named once in: %v", field, err)
			}
		}
	}
	p = pool.New(pool.Config{})
	_, nilCall := pool.Call[int](t.Context(), p, "job", nil)
	for i, err := range []error{
		nilCall,
		p.Submit(t.Context(), "job", nil),
		pool.Chunks(t.Context(), p, "job", []int{1}, 1, nil),
		pool.Chunks(t.Context(), p, "job", []int{1}, 0, func(context.Context, []int) error { return nil }),
	} {
		if err == nil {
			t.Errorf("bad call %d was accepted", i)
		}
	}
}

func TestSubmitAllocatesNothing(t *testing.T) {
	p := pool.New(pool.Config{Workers: 2})
	var wg sync.WaitGroup
	var ran atomic.Int64
	job := func(context.Context) error { ran.Add(1); wg.Done(); return nil }
	const burst = 1000
	allocs := testing.AllocsPerRun(20, func() {
		wg.Add(burst)
		for range burst {
			p.Submit(context.Background(), "job", job)
		}
		wg.Wait()
	})
	drain(t, p)
	if allocs > 5 || ran.Load() != 21*burst {
		t.Errorf("%v allocations per %d jobs; %d ran", allocs, burst, ran.Load())
	}
}
