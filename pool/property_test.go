package pool_test

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/lastcall/lastcall/pool"
)

// offer is one attempt to submit a job, and what became of it.
type offer struct {
	kind   string
	yields int

	err      error
	future   *pool.Future[int]
	ran      atomic.Int32
	returned atomic.Int32
}

// The plan is drawn; the interleaving is the real scheduler's. Inside a bubble, a
// lost wake-up or a leaked worker fails at once instead of hanging.
func TestAnAcceptedJobRunsOrIsReturnedHoweverItRacesWithTheStop(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		cfg := pool.Config{
			Workers:  rapid.IntRange(1, 6).Draw(rt, "workers"),
			Queue:    rapid.SampledFrom([]int{pool.NoQueue, 1, 3, 40}).Draw(rt, "queue"),
			WhenFull: rapid.SampledFrom([]pool.Policy{pool.Block, pool.Reject, pool.RunInCaller}).Draw(rt, "when full"),
			OnError:  func(string, error) {},
		}
		submitters := rapid.IntRange(1, 8).Draw(rt, "submitters")
		kinds := rapid.SliceOfN(rapid.SampledFrom([]string{"submit", "panic", "impatient", "call", "cancel"}), 20, 120).Draw(rt, "offers")
		yields := rapid.SliceOfN(rapid.IntRange(0, 3), len(kinds), len(kinds)).Draw(rt, "yields")
		stops := rapid.SliceOfN(rapid.SampledFrom([]string{"shutdown", "abort"}), 1, 3).Draw(rt, "stops")
		stopAt := rapid.IntRange(0, len(kinds)-1).Draw(rt, "stop at")
		for range 10 {
			offers := make([]offer, len(kinds))
			for i := range offers {
				offers[i].kind, offers[i].yields = kinds[i], yields[i]
			}
			var stats pool.Stats
			synctest.Test(t, func(*testing.T) { stats = race(pool.New(cfg), offers, submitters, stops, stopAt) })
			audit(rt, offers, stats)
		}
	})
}

func race(p *pool.Pool, offers []offer, submitters int, stops []string, stopAt int) pool.Stats {
	var wg sync.WaitGroup
	trigger := make(chan struct{})
	for _, stop := range stops {
		wg.Go(func() {
			<-trigger
			if stop == "shutdown" {
				p.Shutdown()
				return
			}
			for _, j := range p.Abort() {
				i, _ := strconv.Atoi(j.Name)
				offers[i].returned.Add(1)
			}
		})
	}
	for first := range submitters {
		wg.Go(func() {
			for i := first; i < len(offers); i += submitters {
				if i == stopAt {
					close(trigger)
				}
				offers[i].make(p, strconv.Itoa(i), &wg)
			}
		})
	}
	wg.Wait()
	p.Wait(context.Background())
	stats := p.Stats()
	for i := range offers {
		if f := offers[i].future; f != nil {
			if _, err := f.Wait(context.Background()); errors.Is(err, context.Canceled) {
				offers[i].kind = "withdrawn"
			}
		}
	}
	return stats
}

func (o *offer) make(p *pool.Pool, name string, wg *sync.WaitGroup) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	job := func(context.Context) error {
		for range o.yields {
			runtime.Gosched()
		}
		if o.ran.Add(1); o.kind == "panic" {
			panic("boom")
		}
		return nil
	}
	switch o.kind {
	case "call", "cancel":
		o.future, o.err = pool.Call(ctx, p, name, func(ctx context.Context) (int, error) { return 1, job(ctx) })
		if o.err == nil && o.kind == "cancel" {
			wg.Go(o.future.Cancel)
		}
	case "impatient":
		wg.Go(cancel)
		fallthrough
	default:
		o.err = p.Submit(ctx, name, job)
	}
}

func audit(t *rapid.T, offers []offer, stats pool.Stats) {
	var ran, dropped, rejected int64
	for i := range offers {
		o := &offers[i]
		var want int32
		switch {
		case errors.Is(o.err, pool.ErrFull), errors.Is(o.err, pool.ErrClosed):
			rejected++
		case o.kind == "withdrawn":
			dropped++
		case o.err == nil:
			want = 1
		}
		if o.ran.Load()+o.returned.Load() != want {
			t.Fatalf("offer %d (%s, error %v) ran %d times and was returned %d times", i, o.kind, o.err, o.ran.Load(), o.returned.Load())
		}
		ran += int64(o.ran.Load())
		dropped += int64(o.returned.Load())
	}
	if stats.Done+stats.Failed != ran || stats.Dropped != dropped || stats.Rejected != rejected || stats.InFlight+stats.Queued+stats.Blocked != 0 {
		t.Fatalf("stats %+v, but %d ran, %d were dropped and %d rejected", stats, ran, dropped, rejected)
	}
}

// The window is too narrow for random plans: one job ends the caller's context and makes room for it.
func TestACallerThatGivesUpAsItIsAdmittedLearnsTheTruth(t *testing.T) {
	for range 200 {
		synctest.Test(t, func(t *testing.T) {
			p := pool.New(pool.Config{Workers: 1, Queue: pool.NoQueue})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			submit(t, p, "in the way", func(context.Context) error { time.Sleep(time.Second); cancel(); return nil })
			ran := false
			err := p.Submit(ctx, "impatient", func(context.Context) error { ran = true; return nil })
			drain(t, p)
			if ran != (err == nil) {
				t.Fatalf("Submit returned %v, and the job ran: %v", err, ran)
			}
		})
	}
}
