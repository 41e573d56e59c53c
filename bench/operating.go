package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/task"
)

func (b *bench) history(ctx context.Context) error {
	return b.eachEngine(func(e engine) error {
		return errors.Join(
			b.historyOf(ctx, e, "with a history", table{name: notes, pending: b.rows}),
			b.historyOf(ctx, e, "UUID keys, with a history", table{name: notes, pending: b.rows, uuid: true}))
	})
}

func (b *bench) historyOf(ctx context.Context, e engine, name string, t table) error {
	kept := func() (rate float64, err error) {
		err = b.withScratch(ctx, e, func(s *scratch) error {
			if err := s.create(ctx, t); err != nil {
				return err
			}
			o, err := b.workOff(ctx, s, job{Role: "drain", Rows: b.rows, History: true, Profile: b.profile(name + " " + e.name)}, 0)
			rate = o.rate()
			return errors.Join(err, expectEntries(ctx, s, b.rows))
		})
		return rate, err
	}
	rates, err := medians(b.rounds, kept, b.freshRate(ctx, e, "no history", t))
	if err == nil {
		b.recordRates(e.name+", "+name, rates[0], "no history", rates[1], 0.6)
	}
	return err
}

// expectEntries checks that the history tells of so many deliveries, each of which is one JSON object.
func expectEntries(ctx context.Context, s *scratch, want int) error {
	var got int
	err := s.QueryRowContext(ctx, "SELECT sum(length(deliveries) - length(replace(deliveries, '{', ''))) FROM lastcallsys_history_"+notes).Scan(&got)
	if err == nil && got != want {
		err = fmt.Errorf("the history has %d entries, and should have %d", got, want)
	}
	return err
}

// browse measures what a person asks of very many dead rows, and what that costs a task that works beside them.
func (b *bench) browse(ctx context.Context) error {
	dead := 10 * b.rows
	return b.eachEngine(func(e engine) error {
		return b.withScratch(ctx, e, func(s *scratch) error {
			if err := b.bury(ctx, s, dead); err != nil {
				return err
			}
			work := e.name + ", " + count(dead) + " dead rows, "
			if err := b.timeQuestions(ctx, s, work, dead); err != nil {
				return err
			}
			next := dead + 1
			deliver := func(browse bool) func() (float64, error) {
				return func() (float64, error) {
					if err := s.execAll(ctx, s.insert(table{name: notes}, next, b.rows, 0)); err != nil {
						return 0, err
					}
					next += b.rows
					o, err := s.run(ctx, job{Role: "browsed", Rows: b.rows, Browse: browse})
					return o.rate(), errors.Join(err, s.expect(ctx, dead, notes, "done = 0"))
				}
			}
			if _, err := deliver(false)(); err != nil { // the first run after the burial finds the database cold
				return err
			}
			rates, err := medians(b.rounds, deliver(true), deliver(false))
			if err == nil {
				b.recordRates(work+"while someone pages and looks up", rates[0], "nobody looks", rates[1], 0.9)
			}
			return err
		})
	})
}

// bury makes a table whose rows have all died, a few in each millisecond, of twenty different errors.
// Their entries are written directly, since a task slows down when everything fails.
func (b *bench) bury(ctx context.Context, s *scratch, dead int) error {
	if err := s.create(ctx, table{name: notes}); err != nil {
		return err
	}
	if _, err := s.run(ctx, job{Role: "drain"}); err != nil { // it makes the side table
		return err
	}
	const side = "lastcall_" + notes
	entries := fmt.Sprintf(`INSERT INTO %s (key_1, state, token, due_ms, seed, attempts, last_error)
		SELECT id, 8, 0, %d + id - id %% 4, id, 1, concat('hooks.example.com answered 422 Unprocessable Entity: code ', id %% 20) FROM %s`,
		side, time.Now().UnixMilli()-int64(dead), notes)
	return s.execAll(ctx, s.insert(table{name: notes}, 1, dead, 0), entries, fmt.Sprintf(s.analyze, notes), fmt.Sprintf(s.analyze, side))
}

// timeQuestions asks as the commands do, so each time includes reading the catalogue.
func (b *bench) timeQuestions(ctx context.Context, s *scratch, work string, dead int) error {
	t := task.New(task.Config[note]{Name: notes, Source: source(s.DB, notes, job{})})
	var cursor string
	find := func(f task.Filter, after *string, want int) func() error {
		return func() error {
			page, err := t.Find(ctx, task.Query{Filter: f, After: *after})
			if cursor = page.Next; err == nil && len(page.Items) != want {
				err = fmt.Errorf("%+v found %d rows, and should find %d", f, len(page.Items), want)
			}
			return err
		}
	}
	for _, q := range []struct {
		name string
		ask  func() error
	}{
		{"the first page", find(task.Filter{}, new(string), 100)},
		{"a further page", find(task.Filter{}, &cursor, 100)},
		{"a page with a common error", find(task.Filter{Error: "code 17"}, new(string), 100)},
		{"a page of a search for an error that none has", find(task.Filter{State: task.StateDead, Error: "timeout"}, new(string), 0)},
		{"a further page of that search", find(task.Filter{State: task.StateDead, Error: "timeout"}, &cursor, 0)},
		{"one row by its key", func() error { return wantDead(ctx, t, dead/2) }},
		{"the errors, counted", func() error {
			summary, err := t.ErrorGroups(ctx, task.Filter{}, 0)
			if err == nil && len(summary.Groups) != 20 {
				err = fmt.Errorf("there are %d groups of errors, and should be 20", len(summary.Groups))
			}
			return err
		}},
	} {
		took, err := medians(b.rounds, func() (float64, error) {
			began := time.Now()
			err := q.ask()
			return float64(time.Since(began).Microseconds()) / 1000, err
		})
		if err != nil {
			return err
		}
		b.record(result{work: work + q.name, ours: fmt.Sprintf("%.0f ms", took[0]), target: "< 1 s", met: took[0] < 1000})
	}
	return nil
}

func wantDead(ctx context.Context, t *task.Task, id int) error {
	story, err := t.Story(ctx, strconv.Itoa(id))
	if err == nil && story.State != task.StateDead {
		err = fmt.Errorf("row %d is %s, and should be dead", id, story.State)
	}
	return err
}

// drainBrowsed times the new rows from the first to the last, so that the one walk past the dead ones does not hide a slowdown.
func drainBrowsed(ctx context.Context, db *sql.DB, j job) (o outcome, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var handled atomic.Int64
	begun := make(chan struct{})
	t := task.New(task.Config[note]{
		Name: notes, Source: source(db, notes, j), Workers: workers,
		Handle: func(context.Context, task.Item[note]) error {
			switch int(handled.Add(1)) {
			case 1:
				o.Began = time.Now()
				close(begun)
			case j.Rows:
				o.Ended = time.Now()
				stop()
			}
			return nil
		},
	})
	var person sync.WaitGroup
	var browseErr error
	if j.Browse {
		person.Go(func() { browseErr = keepBrowsing(ctx, t, begun) })
	}
	err = newApp(t).Run(ctx)
	stop()
	person.Wait()
	o.Handled = int(handled.Load())
	return o, errors.Join(err, browseErr)
}

// keepBrowsing turns a page and looks up a row five times a second, which is quicker than anyone reads.
func keepBrowsing(ctx context.Context, t *task.Task, begun <-chan struct{}) (err error) {
	select {
	case <-begun:
	case <-ctx.Done():
	}
	var page task.Page
	for id := 1; err == nil; id++ {
		if page, err = t.Find(ctx, task.Query{Filter: task.Filter{State: task.StateDead}, After: page.Next}); err == nil {
			err = wantDead(ctx, t, id)
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return nil
		}
	}
	return err
}
