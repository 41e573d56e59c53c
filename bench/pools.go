package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/panjf2000/ants/v2"
	conc "github.com/sourcegraph/conc/pool"
	"golang.org/x/sync/errgroup"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/pool"
)

const (
	poolQueue = 1024
	channel   = "channel"
)

// contender starts a pool whose every job is job. It returns how to submit one, and how to wait for all.
type contender struct {
	name  string
	start func(workers int, job func()) (submit, finish func() error)
}

var contenders = []contender{
	{ours, func(workers int, job func()) (submit, finish func() error) {
		// Inside an app, so that the accounting for the report is paid for.
		p := pool.New(pool.Config{Workers: workers, Queue: poolQueue})
		app := newApp(p)
		stopped := make(chan error, 1)
		go func() { stopped <- app.Run(context.Background()) }()
		<-app.Started()
		fn := func(context.Context) error { job(); return nil }
		return func() error { return p.Submit(context.Background(), "job", fn) },
			func() error { app.Stop("done"); return <-stopped }
	}},
	{channel, func(workers int, job func()) (submit, finish func() error) {
		queue := make(chan func(), poolQueue)
		var wg sync.WaitGroup
		for range workers {
			wg.Go(func() {
				for fn := range queue {
					fn()
				}
			})
		}
		return func() error { queue <- job; return nil }, func() error { close(queue); wg.Wait(); return nil }
	}},
	{"pond", func(workers int, job func()) (submit, finish func() error) {
		return startPond(pond.NewPool(workers, pond.WithQueueSize(poolQueue)), job)
	}},
	{"pond, unbounded", func(workers int, job func()) (submit, finish func() error) {
		return startPond(pond.NewPool(workers), job)
	}},
	{"ants", func(workers int, job func()) (submit, finish func() error) {
		p, err := ants.NewPool(workers)
		if err != nil {
			return func() error { return err }, func() error { return err }
		}
		return func() error { return p.Submit(job) }, func() error { return p.ReleaseTimeout(time.Minute) }
	}},
	{"conc", func(workers int, job func()) (submit, finish func() error) {
		p := conc.New().WithMaxGoroutines(workers)
		return func() error { p.Go(job); return nil }, func() error { p.Wait(); return nil }
	}},
	{"errgroup", func(workers int, job func()) (submit, finish func() error) {
		var g errgroup.Group
		g.SetLimit(workers)
		fn := func() error { job(); return nil }
		return func() error { g.Go(fn); return nil }, g.Wait
	}},
}

func startPond(p pond.Pool, job func()) (submit, finish func() error) {
	return func() error { return p.Go(job) }, func() error { p.StopAndWait(); return nil }
}

func newApp(services ...lastcall.Service) *lastcall.App {
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.NewTextHandler(log.Writer(), &slog.HandlerOptions{Level: slog.LevelWarn}))})
	app.Add(services...)
	return app
}

func (b *bench) pools(ctx context.Context) error {
	var allocs float64
	for _, workers := range []int{2, 64, 1024} {
		for _, submitters := range []int{1, 8} {
			cell := fmt.Sprintf("pool, %s workers, %d submitting", count(workers), submitters)
			costs := map[string][]float64{}
			for range b.rounds {
				for _, c := range contenders {
					if ctx.Err() != nil {
						return ctx.Err()
					}
					profile := ""
					if c.name == ours {
						profile = b.profile(cell)
					}
					ns, mallocs, err := timePool(c, workers, submitters, b.jobs/submitters, profile)
					if err != nil {
						return fmt.Errorf("%s: %w", c.name, err)
					}
					costs[c.name] = append(costs[c.name], ns)
					if c.name == ours {
						allocs = max(allocs, mallocs)
					}
				}
			}
			b.recordPool(cell, costs, workers == 64 && submitters == 8)
		}
	}
	b.record(result{
		work: "pool, allocations per job, worst run, starting the workers included",
		ours: fmt.Sprintf("%.3f", allocs), target: "0, rounded", met: allocs < 0.05,
	})
	return nil
}

func (b *bench) recordPool(cell string, costs map[string][]float64, draw bool) {
	var libraries []string
	cost := map[string]float64{}
	for _, c := range contenders {
		cost[c.name] = median(costs[c.name])
		log.Printf("  %-16s %5.0f ns per job", c.name, cost[c.name])
		if draw {
			b.draw(cell+": jobs", c.name, 1e9/cost[c.name])
		}
		if c.name != ours && c.name != channel {
			libraries = append(libraries, c.name)
		}
	}
	best := slices.MinFunc(libraries, func(x, y string) int { return cmp.Compare(cost[x], cost[y]) })
	b.record(result{
		work: cell, ours: fmt.Sprintf("%.0f ns", cost[ours]),
		against: fmt.Sprintf("best library (%s) %.0f ns; channel %.0f ns", best, cost[best], cost[channel]),
		ratio:   fmt.Sprintf("%.2f×; %.2f×", cost[best]/cost[ours], cost[channel]/cost[ours]),
		target:  "> 1× the libraries", met: cost[ours] < cost[best],
	})
}

// timePool returns nanoseconds and allocations per job, from the first submission to the end of the last job.
func timePool(c contender, workers, submitters, each int, profile string) (ns, allocs float64, err error) {
	var ran atomic.Int64
	submit, finish := c.start(workers, func() { ran.Add(1) })
	stopProfile, err := startProfile(profile)
	if err != nil {
		return 0, 0, errors.Join(err, finish())
	}
	defer stopProfile()

	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	began := time.Now()
	var g errgroup.Group
	for range submitters {
		g.Go(func() error {
			for range each {
				if err := submit(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err = errors.Join(g.Wait(), finish())
	took := time.Since(began)
	runtime.ReadMemStats(&after)

	jobs := int64(submitters * each)
	if err == nil && ran.Load() != jobs {
		err = fmt.Errorf("%d of %d jobs ran", ran.Load(), jobs)
	}
	return float64(took) / float64(jobs), float64(after.Mallocs-before.Mallocs) / float64(jobs), err
}
