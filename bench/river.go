package main

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/lastcall/lastcall/internal/database"
)

func (b *bench) againstRiver(ctx context.Context) error {
	return b.eachEngine(func(e engine) error {
		jobs, want := b.rows, 5.0
		switch e.kind {
		case database.MySQL:
			return nil // River has no driver for it
		case database.SQLite:
			jobs, want = min(b.rows, b.riverSQLiteRows), 25
		}
		rates, err := medians(b.rounds, func() (rate float64, err error) {
			err = b.withScratch(ctx, e, func(s *scratch) error {
				o, err := s.run(ctx, job{Role: "river", Rows: jobs})
				if err != nil {
					return err
				}
				rate = o.rate()
				return s.expect(ctx, jobs, "river_job", "state = 'completed'")
			})
			return rate, err
		}, b.freshRate(ctx, e, "plain", table{pending: b.rows}))
		if err != nil {
			return err
		}
		plain := rates[1]
		b.recordRates(e.name+", "+count(b.rows)+" rows", plain, "tuned River, "+count(jobs)+" jobs,", rates[0], want)
		b.draw(e.name+", against River: jobs", ours, plain)
		b.draw(e.name+", against River: jobs", "River, tuned", rates[0])
		return nil
	})
}

type noteArgs note

func (noteArgs) Kind() string { return "note" }

// drainRiver uses the driver and the connections that River's own docs advise.
func drainRiver(ctx context.Context, db *sql.DB, j job) (outcome, error) {
	if strings.HasPrefix(j.Database, "sqlite:") {
		db.SetMaxOpenConns(1)
		return timeRiver(ctx, db, riversqlite.New(db), j.Rows)
	}
	conns, err := poolLike(ctx, db, j.Database)
	if err != nil {
		return outcome{}, err
	}
	defer conns.Close()
	return timeRiver(ctx, db, riverpgxv5.New(conns), j.Rows)
}

// timeRiver times what drainTable does: the start, the backlog and the stop, but not the inserts.
func timeRiver[Tx any](ctx context.Context, db *sql.DB, driver riverdriver.Driver[Tx], jobs int) (o outcome, err error) {
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: logger})
	if err != nil {
		return o, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return o, err
	}

	var handled atomic.Int64
	last := make(chan struct{})
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[noteArgs]) error {
		if handled.Add(1) == int64(jobs) {
			close(last)
		}
		return nil
	}))
	client, err := river.NewClient(driver, &river.Config{
		FetchCooldown:     2 * time.Millisecond,
		FetchPollInterval: 20 * time.Millisecond,
		Logger:            logger,
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2000}},
		Workers:           workers,
	})
	if err != nil {
		return o, err
	}

	params := make([]river.InsertManyParams, jobs)
	for i := range params {
		params[i].Args = noteArgs{Group: int64(i % groups), Body: body}
	}
	for chunk := range slices.Chunk(params, 5000) {
		if _, err := client.InsertManyFast(ctx, chunk); err != nil {
			return o, fmt.Errorf("inserting jobs: %w", err)
		}
	}
	if _, err := db.ExecContext(ctx, "ANALYZE river_job"); err != nil {
		return o, err
	}

	o.Began = time.Now()
	if err := client.Start(ctx); err != nil {
		return o, err
	}
	select {
	case <-last:
	case <-ctx.Done():
	}
	err = client.Stop(ctx)
	o.Ended, o.Handled = time.Now(), int(handled.Load())
	return o, err
}
