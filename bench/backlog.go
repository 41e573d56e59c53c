package main

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

const (
	notes   = "notes"
	workers = 100
)

func source(db *sql.DB, table string, j job) task.Source[note] {
	cfg := sqltable.Config{Table: table, Pending: "done = 0", Done: "done = 1"}
	if j.Ordered {
		cfg.OrderedBy = "grp"
	}
	if j.History {
		cfg.History = 168 * time.Hour
	}
	if j.Divided {
		cfg.PartitionBy = "grp"
	}
	return sqltable.New[note](db, cfg)
}

// drainTable times a whole run of an app: its start, the backlog, the last sweep and the stop.
func drainTable(ctx context.Context, db *sql.DB, j job) (outcome, error) {
	return drainSource(ctx, source(db, notes, j), j)
}

func drainSource(ctx context.Context, src task.Source[note], j job) (outcome, error) {
	var handled atomic.Int64
	t := task.New(task.Config[note]{
		Name: notes, Source: src, Workers: cmp.Or(j.Workers, workers), UntilEmpty: true,
		Handle: func(_ context.Context, it task.Item[note]) error {
			handled.Add(1)
			if j.Work > 0 {
				time.Sleep(j.Work)
			}
			if j.Doom && it.Value.Group%10 != 0 {
				return task.Permanent(errors.New("doomed"))
			}
			return nil
		},
	})
	app := newApp(t)
	if j.Dead { // the failure is expected
		app = lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
		app.Add(t)
	}
	o := outcome{Began: time.Now()}
	err := app.Run(ctx)
	o.Ended, o.Handled = time.Now(), int(handled.Load())
	if err != nil && ctx.Err() == nil && j.Dead {
		// Dead rows fail a job. The parent knows how many there should be, and checks.
		if dead, _ := t.Dead(ctx, 1); len(dead) > 0 {
			err = nil
		}
	}
	return o, err
}

// drainWithoutLeases is the floor: unsafe with a second process, and with no retries or ids.
func drainWithoutLeases(ctx context.Context, db *sql.DB, _ job) (outcome, error) {
	o := outcome{Began: time.Now()}
	for after := ""; ; {
		ids, err := selectBatch(ctx, db, after)
		if err != nil || len(ids) == 0 {
			o.Ended = time.Now()
			return o, err
		}
		if _, err := db.ExecContext(ctx, "UPDATE notes SET done = 1 WHERE id IN ("+strings.Join(ids, ",")+")"); err != nil {
			return o, err
		}
		o.Handled, after = o.Handled+len(ids), " AND id > "+ids[len(ids)-1]
	}
}

// selectBatch returns the keys of the next rows, as SQL.
func selectBatch(ctx context.Context, db *sql.DB, after string) (ids []string, err error) {
	rows, err := db.QueryContext(ctx, "SELECT id, grp, body FROM notes WHERE done = 0"+after+" ORDER BY id LIMIT 1000")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var id any
		var n note
		if err := rows.Scan(&id, &n.Group, &n.Body); err != nil {
			return nil, err
		}
		ids = append(ids, literal(id))
	}
	return ids, rows.Err()
}

// literal writes out one of the keys that the benchmark makes, none of which holds a quote.
func literal(id any) string {
	switch id := id.(type) {
	case int64:
		return strconv.FormatInt(id, 10)
	case []byte:
		return "X'" + hex.EncodeToString(id) + "'"
	}
	return fmt.Sprintf("'%s'", id)
}

// workOff runs a job that should leave only the dead rows pending.
func (b *bench) workOff(ctx context.Context, s *scratch, j job, dead int) (outcome, error) {
	j.Dead = dead > 0
	o, err := s.run(ctx, j)
	if err != nil {
		return o, err
	}
	if j.Role == "drain" && j.program == "" {
		b.peakMemory = max(b.peakMemory, o.PeakMemory)
	}
	return o, s.expect(ctx, dead, notes, "done = 0")
}

// fresh runs the job on a new database that holds the table.
func (b *bench) fresh(ctx context.Context, e engine, t table, j job) (o outcome, err error) {
	t.name, j.Rows, j.Ordered, j.Divided = notes, t.pending, t.ordered, t.divided
	err = b.withScratch(ctx, e, func(s *scratch) error {
		if err := s.create(ctx, t); err != nil {
			return err
		}
		o, err = b.workOff(ctx, s, j, 0)
		return err
	})
	return o, err
}

// freshRate is the measurement of lastcall's rate on a new table.
func (b *bench) freshRate(ctx context.Context, e engine, name string, t table) func() (float64, error) {
	return func() (float64, error) {
		o, err := b.fresh(ctx, e, t, job{Role: "drain", Profile: b.profile(name + " " + e.name)})
		return o.rate(), err
	}
}

// floorRate is the measurement of the floor on a new table.
func (b *bench) floorRate(ctx context.Context, e engine, t table) func() (float64, error) {
	return func() (float64, error) {
		o, err := b.fresh(ctx, e, t, job{Role: "floor"})
		return o.rate(), err
	}
}

func (b *bench) againstFloor(ctx context.Context) error {
	return b.eachEngine(func(e engine) error {
		t := table{pending: b.rows}
		rates, err := medians(b.rounds, b.freshRate(ctx, e, "plain", t), b.floorRate(ctx, e, t))
		if err != nil {
			return err
		}
		b.recordRates(e.name+", "+count(b.rows)+" rows", rates[0], "no-lease floor", rates[1], e.floorShare)
		b.draw(e.name+", against the floor: rows", "no-lease floor", rates[1])
		b.draw(e.name+", against the floor: rows", ours, rates[0])
		return nil
	})
}

// eachEngine goes on to the next database when one fails.
func (b *bench) eachEngine(measure func(engine) error) error {
	var errs []error
	for _, e := range b.databases {
		errs = append(errs, measure(e))
	}
	return errors.Join(errs...)
}

func (b *bench) large(ctx context.Context) error {
	return b.eachEngine(func(e engine) error {
		plains, err := medians(b.rounds, b.freshRate(ctx, e, "plain", table{pending: b.rows}))
		if err != nil {
			return err
		}
		plain, peak := plains[0], uint64(0)
		rates, err := medians(b.largeRounds, func() (float64, error) {
			o, err := b.fresh(ctx, e, table{pending: 10 * b.rows}, job{Role: "drain", Profile: b.profile("large " + e.name)})
			peak = max(peak, o.PeakMemory)
			return o.rate(), err
		})
		if err != nil {
			return err
		}
		work, longer := e.name+", "+count(10*b.rows)+" rows", 10*plain/rates[0]
		b.recordRates(work, rates[0], "plain", plain, 0.8)
		b.record(result{work: work + ", time", against: "a tenth of the rows", ratio: fmt.Sprintf("%.1f×", longer), target: "≤ 12×", met: longer <= 12})
		b.recordMemory(work+", peak memory", peak)
		return nil
	})
}

func (b *bench) uuid(ctx context.Context) error {
	return b.eachEngine(func(e engine) error {
		t := table{pending: b.rows, uuid: true}
		rates, err := medians(b.rounds, b.freshRate(ctx, e, "UUID keys", t), b.floorRate(ctx, e, t))
		if err == nil {
			b.recordRates(e.name+", UUID keys", rates[0], "no-lease floor, same table,", rates[1], e.uuidFloorShare)
		}
		return err
	})
}

func (b *bench) ordered(ctx context.Context) error {
	return b.variant(ctx, "ordered over "+count(groups)+" groups", table{pending: b.rows, ordered: true}, 0.25)
}

func (b *bench) partitioned(ctx context.Context) error {
	return b.variant(ctx, count(groups)+" partitions", table{pending: b.rows, divided: true}, 0.5)
}

func (b *bench) variant(ctx context.Context, name string, t table, want float64) error {
	return b.eachEngine(func(e engine) error {
		return b.againstPlain(ctx, e, name, want, b.freshRate(ctx, e, name, t))
	})
}

// againstPlain measures the plain case again in each round, since a machine's speed drifts within minutes.
func (b *bench) againstPlain(ctx context.Context, e engine, name string, want float64, measure func() (float64, error)) error {
	rates, err := medians(b.rounds, measure, b.freshRate(ctx, e, "plain", table{pending: b.rows}))
	if err == nil {
		b.recordRates(e.name+", "+name, rates[0], "plain", rates[1], want)
	}
	return err
}

func (b *bench) finished(ctx context.Context) error {
	head := table{name: notes, finished: 100 * b.rows}
	return b.behind(ctx, count(head.finished)+" finished rows", head, 0, 0.8)
}

// dead lets every tenth row of the head succeed, since a task slows down when everything fails.
func (b *bench) dead(ctx context.Context) error {
	head := table{name: notes, pending: b.rows / 2 * 10 / 9}
	dead := head.pending - head.pending/10
	return b.behind(ctx, count(dead)+" dead rows at the head", head, dead, 0.9)
}

// behind builds the head of a table once, and in each round works off new rows added behind it.
func (b *bench) behind(ctx context.Context, name string, head table, dead int, want float64) error {
	return b.eachEngine(func(e engine) error {
		return b.withScratch(ctx, e, func(s *scratch) error {
			if err := s.create(ctx, head); err != nil {
				return err
			}
			if dead > 0 {
				if _, err := b.workOff(ctx, s, job{Role: "drain", Doom: true, Rows: head.pending}, dead); err != nil {
					return err
				}
			}
			next := head.finished + head.pending + 1
			return b.againstPlain(ctx, e, name, want, func() (float64, error) {
				if err := s.execAll(ctx, s.insert(head, next, b.rows, 0), fmt.Sprintf(s.analyze, notes)); err != nil {
					return 0, err
				}
				next += b.rows
				o, err := b.workOff(ctx, s, job{Role: "drain", Rows: b.rows, Profile: b.profile(name + " " + e.name)}, dead)
				return o.rate(), err
			})
		})
	})
}
