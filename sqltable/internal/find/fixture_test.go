package find_test

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// These tests drive a session by hand on a real database, in fake time. A statement takes the time that
// the test gives it, and what a claim reads is counted, so nothing depends on how busy the machine is.

// poll is how often a test claims, as an idle task would.
const poll = 100 * time.Millisecond

type item struct {
	N int `db:"n"`
}

// shape is a kind of table.
type shape struct {
	randomKeys bool
	// index lists the columns of an index of the pending rows.
	index string
}

func (s shape) String() string {
	return fmt.Sprintf("random=%t,indexed=%t", s.randomKeys, s.index != "")
}

// eachShape runs a test on each database, with integer and random keys, with and without an index.
// The servers get all four pairs only in a soak.
func eachShape(t *testing.T, index string, test func(*table)) {
	faketime.Prepare(t)
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		shapes := []shape{{false, ""}, {true, index}}
		if db.Kind == testenv.SQLite || testenv.Soak() {
			shapes = append(shapes, shape{false, index}, shape{true, ""})
		}
		for _, s := range shapes {
			t.Run(s.String(), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { test(newTable(t, db.Reopen(t), s)) })
			})
		}
	})
}

// on runs a test on one database, with integer keys and no index.
func on(t *testing.T, kind testenv.Kind, test func(*table)) {
	db := testenv.NewDB(t, kind)
	faketime.Test(t, func(t *testing.T) { test(newTable(t, db.Reopen(t), shape{})) })
}

// table is a table of work, whose column n numbers the rows from 1, and a session on it.
type table struct {
	*testing.T
	shape
	db      *testenv.DB // is not watched
	session task.Session[item]
	last    int

	// cost gives the time that a claim's query takes.
	cost func(statement string) time.Duration
	// These count what claims have done.
	statements []string
	rowsRead   int
	spent      time.Duration
}

func newTable(t *testing.T, db *testenv.DB, s shape) *table {
	id := db.Serial()
	if s.randomKeys {
		id = db.Pick("text", "uuid", "char(36)") + " NOT NULL PRIMARY KEY"
	}
	db.MustExec("DROP TABLE IF EXISTS work")
	db.MustExec("DROP TABLE IF EXISTS lastcall_work")
	db.MustExec("CREATE TABLE work (id " + id + ", n integer NOT NULL, sent integer NOT NULL DEFAULT 0, g varchar(20), p varchar(20), priority integer)")
	if s.index != "" {
		db.MustExec("CREATE INDEX work_index ON work (sent, " + s.index + ", id)")
	}
	return &table{T: t, shape: s, db: db, cost: func(string) time.Duration { return 0 }}
}

// insert adds rows with SQL values, which may use n, for some columns. It returns the number of the last.
func (tb *table) insert(count int, columns, values string) int {
	if tb.randomKeys {
		columns, values = columns+", id", values+", "+tb.db.Pick("hex(randomblob(16))", "md5(n::text)::uuid", "md5(n)")
	}
	numbers := fmt.Sprintf("SELECT %d + 100 * a.i + b.i AS n FROM digits a, digits b WHERE a.i <= %d AND 100 * a.i + b.i < %d", tb.last+1, count/100, count)
	tb.db.MustExec("INSERT INTO work (n, " + columns + ") WITH RECURSIVE digits(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM digits WHERE i < 99) " +
		"SELECT n, " + values + " FROM (" + numbers + ") numbers ORDER BY 1")
	tb.last += count
	return tb.last
}

// open starts the session. With random keys, rows go by n unless the config has a sort.
func (tb *table) open(cfg sqltable.Config) {
	cfg.Table, cfg.Pending, cfg.Done, cfg.Lease = "work", cmp.Or(cfg.Pending, "sent = 0"), "sent = 1", time.Hour
	if tb.randomKeys && cfg.Sort == "" {
		cfg.Sort = "n"
	}
	db := spydriver.Open(tb, tb.db.Driver, tb.db.DSN, tb.watch)
	session, err := sqltable.New[item](db, cfg).Open(tb.Context(), task.OpenOptions{Task: "work", Logger: slog.New(slog.DiscardHandler)})
	tb.must(err)
	tb.Cleanup(func() { _ = session.Close(context.Background()) })
	tb.session = session
	synctest.Wait()
}

type claiming struct{}

func (tb *table) watch(ctx context.Context, call *spydriver.Call) error {
	err := call.Proceed()
	if ctx.Value(claiming{}) == nil || errors.Is(err, driver.ErrSkip) {
		return err
	}
	switch call.Op {
	case spydriver.Next:
		tb.rowsRead++
	case spydriver.Query, spydriver.Exec:
		tb.statements = append(tb.statements, call.SQL)
		took := tb.cost(call.SQL)
		tb.spent += took
		time.Sleep(took)
	}
	return err
}

// searchesTake gives a cost to every query that searches the pending rows from their start, and so steps over those of no use.
func (tb *table) searchesTake(cost time.Duration) {
	tb.cost = func(statement string) time.Duration {
		if strings.Contains(statement, "WHERE (sent = 0) AND") && strings.Contains(statement, "AND 1 = 1") {
			return cost
		}
		return 0
	}
}

func (tb *table) resetCounts() { tb.statements, tb.rowsRead, tb.spent = nil, 0, 0 }

// count returns how many of the claims' statements hold a text.
func (tb *table) count(text string) (n int) {
	for _, statement := range tb.statements {
		if strings.Contains(statement, text) {
			n++
		}
	}
	return n
}

func (tb *table) must(err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func demand(n int) task.Demand {
	return task.Demand{Max: n, Fresh: n, Retries: n, Bytes: 1 << 24, Window: n}
}

func (tb *table) ask(d task.Demand) task.Claimed[item] {
	tb.Helper()
	claimed, err := tb.session.Claim(context.WithValue(tb.Context(), claiming{}, true), d)
	tb.must(err)
	return claimed
}

func (tb *table) claim(n int) []task.Delivery[item] {
	tb.Helper()
	return tb.ask(demand(n)).Deliveries
}

func (tb *table) settle(outcome task.Outcome, deliveries []task.Delivery[item]) {
	tb.Helper()
	var results []task.Result
	for _, d := range deliveries {
		results = append(results, task.Result{Receipt: d.Receipt, Outcome: outcome, Err: errors.New("refused")})
	}
	synctest.Wait()
	if len(results) > 0 {
		tb.must(tb.session.Settle(tb.Context(), results))
	}
}

// work claims up to n rows, completes them, and returns their numbers.
func (tb *table) work(n int) []int {
	tb.Helper()
	deliveries := tb.claim(n)
	tb.settle(task.Done, deliveries)
	return numbers(deliveries)
}

func numbers(deliveries []task.Delivery[item]) (ns []int) {
	for _, d := range deliveries {
		ns = append(ns, d.Item.Value.N)
	}
	return ns
}

// waitFor polls for n rows at a time until it has done a row, and returns how long that took.
func (tb *table) waitFor(row, n int) time.Duration {
	tb.Helper()
	for began := time.Now(); time.Since(began) < 20*time.Second; time.Sleep(poll) {
		for _, done := range tb.work(n) {
			if done == row {
				return time.Since(began)
			}
		}
	}
	tb.Fatalf("row %d was not claimed", row)
	return 0
}

// kill makes the rows that meet a condition dead, as if they had failed.
func (tb *table) kill(condition string) {
	tb.db.MustExec("INSERT INTO lastcall_work (key_1, state, token, due_ms, seed) SELECT id, 8, 0, 1, 1 FROM work WHERE " + condition)
}

// text returns SQL for a number as text.
func (tb *table) text(number string) string {
	return "CAST(" + number + " AS " + tb.db.Pick("text", "text", "char") + ")"
}
