package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"golang.org/x/sync/errgroup"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

const (
	// Lone commits are from one to two of these apart, which is slow enough for a task to sleep between them.
	commitGap = 40 * time.Millisecond
	producers = 8
	// insertNote takes the row's number, which is its group too.
	insertNote = "INSERT INTO notes (id, grp, body, done) VALUES ($1::bigint, $1::bigint, '" + body + "', 0)"
)

// notify runs the consumer in this process, and the producer in a child.
func (b *bench) notify(ctx context.Context) error {
	return b.eachEngine(func(e engine) error {
		if e.kind != database.Postgres {
			return nil
		}
		commits := max(1, int(2*b.watch/(commitGap*3/2)))
		ours, err := b.commitToHandler(ctx, e, job{Role: "trickle", Rows: commits}, consumer(true))
		if err != nil {
			return err
		}
		theirs, err := b.commitToHandler(ctx, e, job{Role: "trickle to river", Rows: commits}, consumeWithRiver)
		if err != nil {
			return err
		}
		for _, percentile := range []float64{50, 99} {
			ms, riverMS := quantile(ours, percentile/100), quantile(theirs, percentile/100)
			b.record(result{
				work: fmt.Sprintf("%s, commit in another process to handler by `notify`, p%g of %d", e.name, percentile, commits),
				ours: fmt.Sprintf("%.1f ms", ms), against: fmt.Sprintf("tuned River %.1f ms", riverMS), target: "< 5 ms", met: ms < 5,
			})
		}

		rates, err := medians(b.rounds, b.producersRate(ctx, e, true), b.producersRate(ctx, e, false))
		if err == nil {
			b.recordRates(fmt.Sprintf("%s, commits of %d producers beside a task with `notify`", e.name, producers), rates[0], "no trigger", rates[1], 0.8)
		}
		return err
	})
}

// consume runs produce while a consumer calls handled with the number of each row.
type consume func(ctx context.Context, s *scratch, handled func(n int64), produce func() error) error

func consumer(notify bool) consume {
	return func(ctx context.Context, s *scratch, handled func(int64), produce func() error) error {
		if err := s.create(ctx, table{name: notes}); err != nil {
			return err
		}
		source := sqltable.New[note](s.DB, sqltable.Config{Table: notes, Pending: "done = 0", Done: "done = 1", Notify: notify})
		script, err := source.DDL(ctx, notes)
		if err := errors.Join(err, s.execAll(ctx, script...)); err != nil {
			return err
		}
		app := newApp(task.New(task.Config[note]{
			Name: notes, Source: source, Workers: workers,
			Handle: func(_ context.Context, it task.Item[note]) error { handled(it.Value.Group); return nil },
		}))
		app.Add(lastcall.Job(lastcall.Func("produce", func(context.Context) error { return produce() })))
		return app.Run(ctx)
	}
}

func consumeWithRiver(ctx context.Context, s *scratch, handled func(int64), produce func() error) error {
	pool, err := poolLike(ctx, s.DB, s.url)
	if err != nil {
		return err
	}
	defer pool.Close()
	logger := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: logger})
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	handlers := river.NewWorkers()
	river.AddWorker(handlers, river.WorkFunc(func(_ context.Context, j *river.Job[noteArgs]) error { handled(j.Args.Group); return nil }))
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		FetchCooldown: river.FetchCooldownMin, Logger: logger, Workers: handlers,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: workers}},
	})
	if err != nil {
		return err
	}
	if err := client.Start(ctx); err != nil {
		return err
	}
	return errors.Join(produce(), client.Stop(ctx))
}

// commitToHandler returns the milliseconds from the return of each of the job's commits to the entry of its handler.
func (b *bench) commitToHandler(ctx context.Context, e engine, j job, with consume) (latencies []float64, err error) {
	err = b.withScratch(ctx, e, func(s *scratch) error {
		entered := make([]chan time.Time, j.Rows)
		for i := range entered {
			entered[i] = make(chan time.Time, 1)
		}
		return with(ctx, s, func(n int64) { entered[n] <- time.Now() }, func() error {
			o, err := s.run(ctx, j)
			for i, committed := range o.Commits {
				select {
				case at := <-entered[i]:
					latencies = append(latencies, max(0, at.Sub(committed)).Seconds()*1000)
				case <-time.After(time.Minute):
					return errors.New("a committed row was not handled within a minute")
				}
			}
			return err
		})
	})
	return latencies, err
}

func (b *bench) producersRate(ctx context.Context, e engine, notify bool) func() (float64, error) {
	return func() (rate float64, err error) {
		err = b.withScratch(ctx, e, func(s *scratch) error {
			var handled atomic.Int64
			return consumer(notify)(ctx, s, func(int64) { handled.Add(1) }, func() error {
				o, err := s.run(ctx, job{Role: "flood", For: b.watch / 2})
				for end := time.Now().Add(time.Minute); err == nil && handled.Load() < int64(o.Handled); err = sleep(ctx, 10*time.Millisecond) {
					if time.Now().After(end) {
						return fmt.Errorf("%d of %d rows were handled", handled.Load(), o.Handled)
					}
				}
				rate = o.rate()
				return err
			})
		})
		return rate, err
	}
}

// trickle makes lone commits, after a second in which the consumer goes to sleep.
func trickle(ctx context.Context, commits int, commit func(n int64) error) (o outcome, err error) {
	for pause := time.Second; o.Handled < commits; pause = commitGap + rand.N(commitGap) {
		if err := sleep(ctx, pause); err != nil {
			return o, err
		}
		if err := commit(int64(o.Handled)); err != nil {
			return o, err
		}
		o.Handled, o.Commits = o.Handled+1, append(o.Commits, time.Now())
	}
	return o, sleep(ctx, commitGap) // this process's exit must not slow the last row
}

func trickleRows(ctx context.Context, db *sql.DB, j job) (outcome, error) {
	return trickle(ctx, j.Rows, func(n int64) error {
		_, err := db.ExecContext(ctx, insertNote, n)
		return err
	})
}

func trickleToRiver(ctx context.Context, db *sql.DB, j job) (outcome, error) {
	pool, err := poolLike(ctx, db, j.Database)
	if err != nil {
		return outcome{}, err
	}
	defer pool.Close()
	// The cooldown also spaces out an inserting client's notifications.
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{FetchCooldown: river.FetchCooldownMin})
	if err != nil {
		return outcome{}, err
	}
	return trickle(ctx, j.Rows, func(n int64) error {
		_, err := client.Insert(ctx, noteArgs{Group: n, Body: body}, nil)
		return err
	})
}

// flood commits one row after another on several connections.
func flood(ctx context.Context, db *sql.DB, j job) (outcome, error) {
	var last atomic.Int64
	began := time.Now()
	g, ctx := errgroup.WithContext(ctx)
	for range producers {
		g.Go(func() (err error) {
			for err == nil && time.Since(began) < j.For {
				_, err = db.ExecContext(ctx, insertNote, last.Add(1))
			}
			return err
		})
	}
	err := g.Wait()
	return outcome{Began: began, Ended: time.Now(), Handled: int(last.Load())}, err
}
