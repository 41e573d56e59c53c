package sqltable_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const (
	// goldenLease is long enough that no lease lapses by the database's clock, which is real.
	goldenLease = 2 * time.Minute
	// firstGoldenKey makes keys easy to tell from the other numbers in a statement.
	firstGoldenKey = 7001
)

// goldenConfig is a table, and a config for it, whose SQL is pinned in testdata/sql.
type goldenConfig struct {
	name string
	// key declares the key, and keyOf gives its values for a number. The default is a serial column id.
	key   string
	keyOf func(n int) string
	index string
	cfg   sqltable.Config
	// statements are for Table.SQL.
	statements []string
}

func goldenConfigs(db *testenv.DB) []goldenConfig {
	return []goldenConfig{
		{name: "integer_key"},
		{
			name: "uuid_key", key: "id " + db.Pick("text", "uuid", "char(36)") + " NOT NULL PRIMARY KEY",
			keyOf: func(n int) string { return fmt.Sprintf("'00000000-0000-4000-8000-%012d'", n) },
		},
		{
			name: "composite_key", key: "region varchar(10) NOT NULL, id integer NOT NULL, PRIMARY KEY (region, id)",
			keyOf: func(n int) string { return fmt.Sprintf("'north', %d", n) },
		},
		{name: "delete", cfg: sqltable.Config{Delete: true}},
		{name: "failed", cfg: sqltable.Config{Done: "sent = 1, result = :lastcall_response", Failed: "result = :lastcall_error"}},
		{name: "sort", cfg: sqltable.Config{Sort: "n", Created: "made"}},
		{name: "ordered_by", cfg: sqltable.Config{OrderedBy: "g"}},
		{name: "ordered_by_indexed", cfg: sqltable.Config{OrderedBy: "g"}, index: "sent, g, id"},
		{name: "ordered_by_sorted", cfg: sqltable.Config{OrderedBy: "g", Sort: "n"}},
		{name: "version", cfg: sqltable.Config{Version: "v"}},
		{name: "select", cfg: sqltable.Config{Select: []sqltable.Expr{{Name: "n", SQL: "n"}, {Name: "loud", SQL: "upper(body)"}}}},
		{name: "statements", statements: []string{"UPDATE work SET result = :lastcall_id WHERE n = :n AND body = :body"}},
		{name: "subquery", cfg: sqltable.Config{Pending: "sent = 0 AND NOT EXISTS (SELECT 1 FROM work newer WHERE newer.n = work.n + 100)"}},
	}
}

// The test runs in fake time, where statements take no time and background work happens only while the
// test sleeps. So nothing that sqltable sends depends on how busy the machine is.
func TestTheSQLSentMatchesTheGoldenFiles(t *testing.T) {
	faketime.Prepare(t)
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		for _, config := range goldenConfigs(db) {
			t.Run(config.name, func(t *testing.T) {
				var sent statementSet
				synctest.Test(t, func(t *testing.T) { newTour(t, db.Reopen(t), config, sent.record).run() })
				compareGolden(t, filepath.Join("testdata", "sql", string(db.Kind), config.name+".sql"), sent.sorted())
			})
		}
	})
}

// statementSet collects the distinct statements that a driver is given.
type statementSet struct {
	mu   sync.Mutex
	seen map[string]bool
}

// incidentals are the parts of a statement that differ between runs, or between MySQL and MariaDB.
var incidentals = []struct {
	pattern *regexp.Regexp
	becomes string
}{
	{regexp.MustCompile(`\s+`), " "},
	{regexp.MustCompile(`column_hashes = '[^']*'`), "column_hashes = <hashes>"},
	{regexp.MustCompile(`-?\b\d{10,}\b`), "<n>"}, // tokens, hashes and times
	{regexp.MustCompile(`storage_id = (\d+|<n>)`), "storage_id = <n>"},
	{regexp.MustCompile(`lastcall_test_\w+`), "db"},
	{regexp.MustCompile(`\b70\d\d\b`), "<key>"}, // see firstGoldenKey
	{regexp.MustCompile(`int\(\d+\)`), "int"},
	{regexp.MustCompile(`innodb_tables`), "innodb_sys_tables"},
	{regexp.MustCompile(`COLLATE utf8\w+`), "COLLATE <collation>"},
}

func (s *statementSet) record(_ context.Context, call *spydriver.Call) error {
	onlyMariaDB := strings.Contains(call.SQL, "information_schema.check_constraints")
	if statement := call.SQL; statement != "" && call.Op != spydriver.Next && !onlyMariaDB {
		for _, incidental := range incidentals {
			statement = incidental.pattern.ReplaceAllLiteralString(statement, incidental.becomes)
		}
		s.mu.Lock()
		if s.seen == nil {
			s.seen = map[string]bool{}
		}
		s.seen[statement+";"] = true
		s.mu.Unlock()
	}
	return call.Proceed()
}

func (s *statementSet) sorted() []string { return slices.Sorted(maps.Keys(s.seen)) }

func compareGolden(t *testing.T, path string, got []string) {
	t.Helper()
	if *update {
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(strings.Join(got, "\n")+"\n"), 0o644))
	}
	golden, err := os.ReadFile(path)
	must(t, err)
	want := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(golden), "\r", "")), "\n")
	var differences []string
	for _, statement := range want {
		if !slices.Contains(got, statement) {
			differences = append(differences, "- "+statement)
		}
	}
	for _, statement := range got {
		if !slices.Contains(want, statement) {
			differences = append(differences, "+ "+statement)
		}
	}
	if len(differences) > 0 {
		t.Errorf("the SQL differs from %s; if that is meant, run the test with -update:\n%s", path, strings.Join(differences, "\n"))
	}
}

// tour takes one session through every step of the protocol, by hand.
type tour struct {
	t       *testing.T
	db      *testenv.DB // is not watched
	config  goldenConfig
	table   *sqltable.Table[sqltable.Row]
	handler func(context.Context, task.Item[sqltable.Row]) error
	session task.Session[sqltable.Row]
	rows    int
}

func newTour(t *testing.T, db *testenv.DB, config goldenConfig, hook spydriver.Hook) *tour {
	if config.key == "" {
		config.key, config.keyOf = "id "+db.Serial(), func(n int) string { return fmt.Sprint(n) }
	}
	db.MustExec("DROP TABLE IF EXISTS work")
	db.MustExec("DROP TABLE IF EXISTS lastcall_notes")
	db.MustExec("CREATE TABLE work (n integer NOT NULL, body text, sent integer NOT NULL, v integer NOT NULL, g integer, result text, made timestamp NULL, " + config.key + ")")
	if config.index != "" {
		db.MustExec("CREATE INDEX work_index ON work (" + config.index + ")")
	}
	cfg := config.cfg
	cfg.Table, cfg.Lease = "work", goldenLease
	if !cfg.Delete {
		cfg.Pending, cfg.Done = cmp.Or(cfg.Pending, "sent = 0"), cmp.Or(cfg.Done, "sent = 1")
	}
	tr := &tour{t: t, db: db, config: config, table: sqltable.New[sqltable.Row](spydriver.Open(t, db.Driver, db.DSN, hook), cfg)}
	tr.handler = sqltable.InTx(func(context.Context, *sql.Tx, task.Item[sqltable.Row]) error { return nil })
	if config.statements != nil {
		tr.handler = tr.table.SQL(config.statements...)
	}
	return tr
}

func (tr *tour) run() {
	tr.check()
	tr.open()
	tr.wantDrained()

	tr.insert(3)
	tr.settle(task.Done, tr.claim(3)...)
	tr.insert(1)
	tr.handle(tr.claim(1)[0])

	tr.insert(1)
	tr.failAndComeBack(tr.claim(1)[0])
	tr.insert(1)
	tr.crashAndComeBack(tr.claim(1)[0])
	tr.dieAndBeMended()
	tr.waitAndBeCancelled()

	tr.wantDrained()
	tr.check()
}

// failAndComeBack has a row's lease renewed, and then ends its delivery in each way after which it is offered again.
func (tr *tour) failAndComeBack(d task.Delivery[sqltable.Row]) {
	time.Sleep(goldenLease * 2 / 5)
	for _, outcome := range []task.Outcome{task.Retry, task.HandedBack, task.Abandoned} {
		tr.settle(outcome, d)
		tr.makeDue()
		d = tr.claim(1)[0]
	}
	tr.settle(task.Done, d)
}

// crashAndComeBack lets a row's lease lapse twice, which makes the row a suspect.
func (tr *tour) crashAndComeBack(d task.Delivery[sqltable.Row]) {
	for range 2 {
		must(tr.t, tr.session.Close(tr.t.Context()))
		tr.makeDue()
		tr.open()
		d = tr.claim(1)[0]
	}
	tr.settle(task.Done, d)
}

// dieAndBeMended has a row die three times: it is retried, revived by an edit, and skipped.
func (tr *tour) dieAndBeMended() {
	ctx, inspector := tr.t.Context(), tr.session.(task.Inspector)
	wantOne := func(n int, err error) {
		tr.t.Helper()
		if n != 1 || err != nil {
			tr.t.Fatalf("got %d (%v), want 1", n, err)
		}
	}
	tr.insert(1)
	backlog, err := inspector.Backlog(ctx)
	wantOne(int(backlog.Pending), err)
	tr.settle(task.Dead, tr.claim(1)...)
	dead, err := inspector.Dead(ctx, 10)
	wantOne(len(dead), err)
	wantOne(inspector.RetryDead(ctx, dead[0].Key))

	tr.settle(task.Dead, tr.claim(1)...)
	tr.db.MustExec("UPDATE work SET body = 'edited', v = 2 WHERE n = ?", tr.rows)
	tr.settle(task.Dead, tr.claim(1)...)
	wantOne(inspector.SkipDead(ctx))
}

// waitAndBeCancelled leaves the janitor an entry whose row is gone.
func (tr *tour) waitAndBeCancelled() {
	tr.insert(1)
	tr.settle(task.Retry, tr.claim(1)...)
	tr.db.MustExec("DELETE FROM work WHERE n = ?", tr.rows)
	tr.until("the janitor drops the entry", func() bool { return tr.db.Int("SELECT count(*) FROM lastcall_notes") == 0 })
}

func (tr *tour) check() {
	tr.t.Helper()
	_, err := tr.table.Check(tr.t.Context(), "notes")
	must(tr.t, err)
}

func (tr *tour) open() {
	session, err := tr.table.Open(tr.t.Context(), task.OpenOptions{Task: "notes", Logger: slog.New(slog.DiscardHandler)})
	must(tr.t, err)
	tr.t.Cleanup(func() { _ = session.Close(context.Background()) })
	tr.session = session
	synctest.Wait()
}

func (tr *tour) insert(count int) {
	for range count {
		tr.rows++
		tr.db.MustExec(fmt.Sprintf("INSERT INTO work VALUES (%d, 'hello', 0, 1, %[1]d, NULL, NULL, %s)", tr.rows, tr.config.keyOf(firstGoldenKey+tr.rows-1)))
	}
}

// makeDue ends every lease and every delay, since the database's clock does not move with the fake one.
func (tr *tour) makeDue() { tr.db.MustExec("UPDATE lastcall_notes SET due_ms = 1") }

// until tries cond once a second, each time after the session's background work has come to rest.
func (tr *tour) until(what string, cond func() bool) {
	tr.t.Helper()
	for range 60 {
		time.Sleep(time.Second)
		synctest.Wait()
		if cond() {
			return
		}
	}
	tr.t.Fatalf("still waiting until %s", what)
}

func (tr *tour) claim(n int) (deliveries []task.Delivery[sqltable.Row]) {
	tr.t.Helper()
	demand := task.Demand{Max: 10, Fresh: 10, Retries: 10, Bytes: 1 << 20, Window: 10}
	tr.until(fmt.Sprintf("%d rows are claimed", n), func() bool {
		claimed, err := tr.session.Claim(tr.t.Context(), demand)
		must(tr.t, err)
		deliveries = append(deliveries, claimed.Deliveries...)
		return len(deliveries) == n
	})
	return deliveries
}

func (tr *tour) wantDrained() {
	tr.t.Helper()
	tr.until("the table is drained", func() bool {
		claimed, err := tr.session.Claim(tr.t.Context(), task.Demand{Max: 10, Fresh: 10, Bytes: 1 << 20, Window: 10, Verify: true})
		must(tr.t, err)
		return claimed.Drained
	})
}

func (tr *tour) settle(outcome task.Outcome, deliveries ...task.Delivery[sqltable.Row]) {
	tr.t.Helper()
	var results []task.Result
	for _, d := range deliveries {
		results = append(results, task.Result{Receipt: d.Receipt, Outcome: outcome, Err: errors.New("status 503"), Delay: time.Hour})
	}
	synctest.Wait()
	must(tr.t, tr.session.Settle(tr.t.Context(), results))
}

// handle runs a delivery through InTx. Only a task can give an item its receipt, so one is run for that delivery alone.
func (tr *tour) handle(d task.Delivery[sqltable.Row]) {
	_, err := drain(tr.t, task.Config[sqltable.Row]{Source: &oneDelivery{delivery: d}, Handle: tr.handler})
	must(tr.t, err)
	tr.settle(task.Done, d)
}

// oneDelivery is a source that offers a delivery of another session, and leaves settling it to the test.
type oneDelivery struct {
	delivery task.Delivery[sqltable.Row]
	given    bool
}

func (s *oneDelivery) Open(context.Context, task.OpenOptions) (task.Session[sqltable.Row], error) {
	return s, nil
}

func (s *oneDelivery) Claim(context.Context, task.Demand) (task.Claimed[sqltable.Row], error) {
	if s.given {
		return task.Claimed[sqltable.Row]{Drained: true}, nil
	}
	s.given = true
	return task.Claimed[sqltable.Row]{Deliveries: []task.Delivery[sqltable.Row]{s.delivery}}, nil
}

func (*oneDelivery) Settle(context.Context, []task.Result) error { return nil }
func (*oneDelivery) Close(context.Context) error                 { return nil }
