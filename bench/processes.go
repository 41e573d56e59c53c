package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

func (b *bench) processes(ctx context.Context) error {
	return b.eachEngine(func(e engine) error {
		rates, err := medians(b.rounds,
			func() (float64, error) { return b.shareTable(ctx, e, 4) },
			func() (float64, error) { return b.shareTable(ctx, e, 1) })
		if err == nil {
			b.recordRates(e.name+", four processes of 8 workers, 10 ms handler", rates[0], "one process", rates[1], 3.5)
		}
		return err
	})
}

// shareTable returns the joint rate of n processes, from the first start to the last exit.
func (b *bench) shareTable(ctx context.Context, e engine, n int) (rate float64, err error) {
	j := job{Role: "drain", Workers: 8, Work: 10 * time.Millisecond}
	rows := n * j.Workers * max(1, int(b.watch/j.Work))
	err = b.withScratch(ctx, e, func(s *scratch) error {
		if err := s.create(ctx, table{name: notes, pending: rows}); err != nil {
			return err
		}
		outcomes := make([]outcome, n)
		g, running := errgroup.WithContext(ctx)
		for i := range outcomes {
			g.Go(func() (err error) {
				outcomes[i], err = s.run(running, j)
				return err
			})
		}
		if err := g.Wait(); err != nil {
			return err
		}
		joint := outcome{
			Began: slices.MinFunc(outcomes, func(x, y outcome) int { return x.Began.Compare(y.Began) }).Began,
			Ended: slices.MaxFunc(outcomes, func(x, y outcome) int { return x.Ended.Compare(y.Ended) }).Ended,
		}
		for _, o := range outcomes {
			joint.Handled += o.Handled
		}
		if joint.Handled != rows {
			return fmt.Errorf("%d processes handled %d of %d", n, joint.Handled, rows)
		}
		rate = joint.rate()
		return s.expect(ctx, 0, notes, "done = 0")
	})
	return rate, err
}
