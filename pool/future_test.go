package pool_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/pool"
)

func call(t *testing.T, p *pool.Pool, fn func(context.Context) error) *pool.Future[int] {
	t.Helper()
	f, err := pool.Call(t.Context(), p, "call", func(ctx context.Context) (int, error) { return 42, fn(ctx) })
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func wantResult(t *testing.T, f *pool.Future[int], value int, err error) {
	t.Helper()
	if got, gotErr := f.Wait(t.Context()); got != value || !errors.Is(gotErr, err) {
		t.Errorf("result %d, %v; want %d, %v", got, gotErr, value, err)
	}
}

func TestAFutureOutlastsAnImpatientWait(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{})
		defer drain(t, p)
		f := call(t, p, sleeping(time.Minute))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := f.Wait(ctx)
		wantErr(t, err, context.DeadlineExceeded)
		<-f.Done()
		f.Cancel()
		wantResult(t, f, 42, nil)
	})
}

func TestAPanicGoesToTheFutureAlone(t *testing.T) {
	p := pool.New(pool.Config{OnError: func(_ string, err error) { t.Errorf("OnError got %v", err) }})
	defer drain(t, p)
	boom := errors.New("boom")
	wantResult(t, call(t, p, func(context.Context) error { panic(boom) }), 0, boom)
}

func TestCancelFreesTheQueueOrInterruptsTheJob(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Workers: 1, Queue: 2})
		running, kept := call(t, p, untilCancelled), call(t, p, func(ctx context.Context) error { return ctx.Err() })
		queued := call(t, p, func(context.Context) error { t.Error("a cancelled job ran"); return nil })
		admitted := make(chan error)
		go func() { admitted <- p.Submit(t.Context(), "blocked", nothing) }()
		synctest.Wait()

		queued.Cancel()
		queued.Cancel()
		wantResult(t, queued, 0, context.Canceled)
		wantErr(t, <-admitted, nil)

		running.Cancel()
		wantResult(t, running, 42, context.Canceled)
		wantResult(t, kept, 42, nil)
		drain(t, p)
		if s := p.Stats(); s.Done != 2 || s.Failed != 1 || s.Dropped != 1 {
			t.Errorf("stats: %+v", s)
		}
	})
}

func TestAbortFailsTheFuturesOfJobsItReturns(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Workers: 1})
		running, queued := call(t, p, untilCancelled), call(t, p, nothing)
		synctest.Wait()
		wantErr(t, p.Abort()[0].Func(t.Context()), nil)
		wantResult(t, running, 42, pool.ErrAborted)
		wantResult(t, queued, 0, pool.ErrAborted)
	})
}

func TestChunksWaitsForAllAndNamesEachFailure(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Workers: 2, Queue: pool.NoQueue})
		defer drain(t, p)
		items := []int{1, 2, 3, 4, 5, 6, 7}
		err := pool.Chunks(t.Context(), p, "double", items, 3, func(_ context.Context, chunk []int) error {
			time.Sleep(time.Second)
			for i := range chunk {
				chunk[i] *= 2
			}
			if chunk[0] != 8 {
				return fmt.Errorf("%d items", len(chunk))
			}
			return nil
		})
		if want := "double[0:3]: 3 items\ndouble[6:7]: 1 items"; fmt.Sprint(err) != want {
			t.Errorf("error %q, want %q", err, want)
		}
		if !slices.Equal(items, []int{2, 4, 6, 8, 10, 12, 14}) {
			t.Errorf("items: %v", items)
		}
	})
}

func TestChunksWaitsForWhatWasAcceptedBeforeARefusal(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Workers: 1, Queue: 1, WhenFull: pool.Reject})
		defer drain(t, p)
		var handled int
		err := pool.Chunks(t.Context(), p, "part", make([]int, 9), 2, func(_ context.Context, chunk []int) error {
			time.Sleep(time.Second)
			handled += len(chunk)
			return nil
		})
		if handled != 4 || !errors.Is(err, pool.ErrFull) || !strings.Contains(err.Error(), "part[4:9]") {
			t.Errorf("%d items handled, error %v", handled, err)
		}
	})
}
