package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

const (
	idleTasks = 10
	// Inserts into one table are at least this far apart, so that its task has gone back to its slowest polling.
	leastGap = 300 * time.Millisecond
)

func idleTable(i int) string { return fmt.Sprint(notes, i) }

// onIdleTables runs the job on ten tables that hold only finished rows, with so many inserts for each.
func (b *bench) onIdleTables(ctx context.Context, e engine, j job, uuid bool, inserts int) (o outcome, err error) {
	err = b.withScratch(ctx, e, func(s *scratch) error {
		j.Rows, j.Inserts = idleTasks*inserts, make([][]string, idleTasks)
		for i := range idleTasks {
			t := table{name: idleTable(i), finished: b.rows / idleTasks, uuid: uuid}
			if err := s.create(ctx, t); err != nil {
				return err
			}
			for n := range inserts {
				j.Inserts[i] = append(j.Inserts[i], s.insert(t, t.finished+1+n, 1, 0))
			}
		}
		if o, err = s.run(ctx, j); err != nil {
			return err
		}
		for i := range idleTasks {
			err = errors.Join(err, s.expect(ctx, 0, idleTable(i), "done = 0"))
		}
		return err
	})
	return o, err
}

func (b *bench) latency(ctx context.Context) error {
	inserts := max(1, int(2*b.watch/(leastGap*3/2)))
	return b.eachEngine(func(e engine) error {
		for _, c := range []struct {
			name       string
			uuid, wake bool
			percentile float64
			limit      float64
		}{
			{"polling", false, false, 99, 120},
			{"polling, UUID keys", true, false, 99, 120},
			{"`Wake`", false, true, 50, 3},
		} {
			j := job{Role: "latency", Wake: c.wake, Profile: b.profile("latency " + c.name + " " + e.name)}
			o, err := b.onIdleTables(ctx, e, j, c.uuid, inserts)
			if err != nil {
				return err
			}
			ms := quantile(o.Latencies, c.percentile/100)
			b.record(result{
				work: fmt.Sprintf("%s, insert to handler by %s, p%g of %d", e.name, c.name, c.percentile, len(o.Latencies)),
				ours: fmt.Sprintf("%.1f ms", ms), target: fmt.Sprintf("< %g ms", c.limit), met: ms < c.limit,
			})
		}
		return nil
	})
}

func (b *bench) idle(ctx context.Context) error {
	return b.eachEngine(func(e engine) error {
		o, err := b.onIdleTables(ctx, e, job{Role: "idle", For: 2 * b.watch, Profile: b.profile("idle " + e.name)}, false, 0)
		if err != nil {
			return err
		}
		percent := 100 * o.CPU.Seconds() / o.Ended.Sub(o.Began).Seconds()
		b.record(result{work: e.name + ", ten idle tasks", ours: fmt.Sprintf("%.1f%% of a core", percent), target: "< 2%", met: percent < 2})
		return nil
	})
}

// idler is a task that says when its handler was entered.
type idler struct {
	*task.Task
	handled chan time.Time
}

// withIdlers calls use while an app runs a task on each of the ten tables.
func withIdlers(ctx context.Context, db *sql.DB, use func(context.Context, []idler) error) error {
	var idlers []idler
	var services []lastcall.Service
	for i := range idleTasks {
		handled := make(chan time.Time, 1)
		t := task.New(task.Config[note]{
			Name: idleTable(i), Source: source(db, idleTable(i), job{}), Workers: workers,
			Handle: func(context.Context, task.Item[note]) error { handled <- time.Now(); return nil },
		})
		idlers, services = append(idlers, idler{t, handled}), append(services, t)
	}
	app := newApp(services...)
	app.Add(lastcall.Job(lastcall.Func("measure", func(ctx context.Context) error {
		if err := sleep(ctx, time.Second); err != nil { // until the polling has slowed down
			return err
		}
		return use(ctx, idlers)
	})))
	return app.Run(ctx)
}

// timeInserts measures from the return of each INSERT to the entry of its handler.
func timeInserts(ctx context.Context, db *sql.DB, j job) (outcome, error) {
	latencies := make([][]float64, idleTasks)
	err := withIdlers(ctx, db, func(ctx context.Context, idlers []idler) error {
		g, ctx := errgroup.WithContext(ctx)
		for i, t := range idlers {
			g.Go(func() error {
				for _, insert := range j.Inserts[i] {
					if err := sleep(ctx, leastGap+rand.N(leastGap)); err != nil {
						return err
					}
					if _, err := db.ExecContext(ctx, insert); err != nil {
						return err
					}
					inserted := time.Now()
					if j.Wake {
						t.Wake()
					}
					select {
					case handled := <-t.handled:
						latencies[i] = append(latencies[i], max(0, handled.Sub(inserted)).Seconds()*1000)
					case <-time.After(time.Minute):
						return errors.New("an inserted row was not handled within a minute")
					case <-ctx.Done():
						return ctx.Err()
					}
				}
				return nil
			})
		}
		return g.Wait()
	})
	all := slices.Concat(latencies...)
	return outcome{Handled: len(all), Latencies: all}, err
}

func sitIdle(ctx context.Context, db *sql.DB, j job) (o outcome, err error) {
	err = withIdlers(ctx, db, func(ctx context.Context, _ []idler) error {
		before, errBefore := cpuTime()
		o.Began = time.Now()
		errSleep := sleep(ctx, j.For)
		after, errAfter := cpuTime()
		o.Ended, o.CPU = time.Now(), after-before
		return errors.Join(errBefore, errSleep, errAfter)
	})
	return o, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
