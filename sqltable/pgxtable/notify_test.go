package pgxtable_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/sqltable/pgxtable"
	"github.com/lastcall/lastcall/task"
)

// office is a table with the trigger, and tasks that poll so seldom that only being woken gets a row done.
type office struct {
	t    *testing.T
	db   *testenv.DB
	cfg  sqltable.Config
	rows int
}

func newOffice(t *testing.T) *office {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	o := &office{t: t, db: db, cfg: work(db, "", "(0, true)")}
	o.cfg.Notify = true
	script, err := sqltable.New[sqltable.Row](db.DB, o.cfg).DDL(t.Context(), "work")
	must(t, err)
	for range 2 {
		db.MustExec(strings.Join(script, ";\n"))
	}
	return o
}

// wokenOnly keeps a task from polling: it waits an hour whenever it finds nothing.
type wokenOnly struct{ task.Source[sqltable.Row] }

type watchingSession interface {
	task.Session[sqltable.Row]
	WatchForWork(context.Context, func())
}

type patientSession struct{ watchingSession }

func (w wokenOnly) Open(ctx context.Context, opts task.OpenOptions) (task.Session[sqltable.Row], error) {
	session, err := w.Source.Open(ctx, opts)
	watching, _ := session.(watchingSession)
	return patientSession{watching}, err
}

func (p patientSession) Claim(ctx context.Context, demand task.Demand) (task.Claimed[sqltable.Row], error) {
	claimed, err := p.watchingSession.Claim(ctx, demand)
	claimed.Wait = time.Hour
	return claimed, err
}

func (o *office) start(name string, source task.Source[sqltable.Row]) (stop func()) {
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.NewTextHandler(o.t.Output(), nil))})
	app.Add(task.New(task.Config[sqltable.Row]{Name: name, Source: wokenOnly{source}, Handle: func(context.Context, task.Item[sqltable.Row]) error { return nil }}))
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := app.Run(ctx); err != nil {
			o.t.Error(err)
		}
	}()
	stop = func() {
		cancel()
		<-ended
	}
	o.t.Cleanup(stop)
	return stop
}

func (o *office) startOnPgx() (stop func()) {
	return o.start("work", pgxtable.New[sqltable.Row](newPool(o.t, o.db), o.cfg))
}

const ourLocks = " FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"

func (o *office) waitForLocks(n int) {
	o.t.Helper()
	testenv.Eventually(o.t, fmt.Sprint(n, " sleepers to hold their locks"), func() bool { return o.db.Int("SELECT count(*)"+ourLocks) == n })
}

// waitForSleep also outlasts the looks that follow the taking of the lock.
func (o *office) waitForSleep() {
	o.t.Helper()
	o.waitForLocks(1)
	time.Sleep(300 * time.Millisecond)
}

func (o *office) insert() string {
	o.rows++
	return fmt.Sprintf("INSERT INTO work VALUES (%d)", o.rows)
}

func (o *office) waitDone() {
	o.t.Helper()
	testenv.Eventually(o.t, "the rows to be done", func() bool { return o.db.Int("SELECT count(*) FROM work WHERE NOT done") == 0 })
}

func (o *office) wakeWith(statement string) {
	o.t.Helper()
	o.waitForSleep()
	o.db.MustExec(statement)
	o.waitDone()
}

func TestACommitWakesATaskAlsoAfterItsConnectionWasLost(t *testing.T) {
	for name, source := range map[string]func(*office) task.Source[sqltable.Row]{
		"pgx": func(o *office) task.Source[sqltable.Row] {
			return pgxtable.New[sqltable.Row](newPool(o.t, o.db), o.cfg)
		},
		"stdlib": func(o *office) task.Source[sqltable.Row] { return sqltable.New[sqltable.Row](o.db.DB, o.cfg) },
		"stdlib on a pgx pool": func(o *office) task.Source[sqltable.Row] {
			return sqltable.New[sqltable.Row](stdlib.OpenDBFromPool(newPool(o.t, o.db)), o.cfg)
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t)
			stop := o.start("work", source(o))
			o.wakeWith(o.insert())

			o.waitForSleep()
			o.db.MustExec("SELECT pg_terminate_backend(pid, 10000)" + ourLocks)
			o.db.MustExec(o.insert()) // nobody hears of this one
			o.waitDone()
			o.wakeWith("UPDATE work SET done = false")

			stop()
			o.waitForLocks(0)
		})
	}
}

func TestSeveralSleepersHearEachCommitAndStandInForEachOther(t *testing.T) {
	o := newOffice(t)
	stopFirst := o.startOnPgx()
	o.waitForSleep()
	o.db.MustExec("ALTER TABLE work ADD COLUMN copied boolean NOT NULL DEFAULT false")
	copying := sqltable.Config{Table: "work", Pending: "NOT copied", Done: "copied = true", Columns: []string{"id"}, Notify: true}
	o.start("copy", pgxtable.New[sqltable.Row](newPool(t, o.db), copying))
	o.startOnPgx()
	for range 2 {
		o.wakeWith(o.insert())
		testenv.Eventually(t, "the copy", func() bool { return o.db.Int("SELECT count(*) FROM work WHERE NOT copied") == 0 })
		stopFirst()
	}
}

func TestTasksOnOnePoolShareAConnection(t *testing.T) {
	o, other := newOffice(t), sqltable.Config{Table: "other", Delete: true, Notify: true}
	o.db.MustExec("CREATE TABLE other (id integer PRIMARY KEY)")
	pool := newPool(t, o.db)
	stopOther := o.start("other", pgxtable.New[sqltable.Row](pool, other))
	o.waitForLocks(1)
	o.start("work", pgxtable.New[sqltable.Row](pool, o.cfg))
	o.waitForLocks(2)
	if n := o.db.Int("SELECT count(DISTINCT pid)" + ourLocks); n != 1 {
		t.Errorf("%d connections listen", n)
	}
	stopOther()
	o.wakeWith(o.insert())
}

func TestALongTransactionHidesNeitherItsOwnRowsNorOthers(t *testing.T) {
	o := newOffice(t)
	long, err := o.db.BeginTx(t.Context(), nil)
	must(t, err)
	_, err = long.ExecContext(t.Context(), o.insert()) // nobody sleeps, so it takes the lock and will not notify
	must(t, err)
	o.startOnPgx()
	for range 2 {
		time.Sleep(300 * time.Millisecond)
		o.db.MustExec(o.insert())
		o.waitDone()
	}
	o.waitForLocks(0)
	time.Sleep(300 * time.Millisecond)
	must(t, long.Commit())
	o.waitDone()
	o.wakeWith(o.insert())
}

func TestBusyWritersDoNotNotify(t *testing.T) {
	o := newOffice(t)
	listener, err := newPool(t, o.db).Acquire(t.Context())
	must(t, err)
	defer listener.Release()
	_, err = listener.Exec(t.Context(), "LISTEN "+o.db.Strings("SELECT substring(pg_get_triggerdef(oid) FROM 'lastcall_[0-9a-f]{16}') FROM pg_trigger")[0])
	must(t, err)
	heard := func() (n int) {
		must(t, listener.Ping(t.Context())) // notifications arrive ahead of its answer
		over, cancel := context.WithCancel(t.Context())
		cancel()
		for {
			if _, err := listener.Conn().WaitForNotification(over); err != nil {
				return n
			}
			n++
		}
	}
	o.startOnPgx()
	o.wakeWith(o.insert())
	if heard() == 0 {
		t.Fatal("a lone commit did not notify")
	}
	testenv.Eventually(t, "twenty commits in a row that do not notify", func() bool {
		for range 20 {
			o.db.MustExec(o.insert())
		}
		return heard() == 0
	})
	o.waitDone()
	o.wakeWith(o.insert())
}

// wrapping hides pgx's connection, as a tracing driver does.
type wrapping struct{ driver.Connector }

type contextConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.QueryerContext
}

func (w wrapping) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := w.Connector.Connect(ctx)
	inner, _ := conn.(contextConn)
	return struct{ contextConn }{inner}, err
}

func TestCheckSaysWhatKeepsNotifyFromWorking(t *testing.T) {
	o := newOffice(t)
	want := func(db *sql.DB, text string) {
		t.Helper()
		found, err := sqltable.New[sqltable.Row](db, o.cfg).Check(t.Context(), "work")
		must(t, err)
		var got string
		for _, note := range found.AdviceDetails {
			if note.Kind == sqltable.AdviceNotify {
				got += note.Text
			}
		}
		if (got == "") != (text == "") || !strings.Contains(got, text) {
			t.Errorf("got %q, want %q", got, text)
		}
	}
	want(o.db.DB, "")
	small := o.db.Reopen(t).DB
	small.SetMaxOpenConns(2)
	want(small, "fewer than three")
	o.cfg.Dialect = sqltable.Postgres
	wrapped := sql.OpenDB(wrapping{stdlib.GetConnector(*newPool(t, o.db).Config().ConnConfig)})
	defer wrapped.Close()
	want(wrapped, "this driver")

	o.db.MustExec("ALTER TABLE work DISABLE TRIGGER lastcallsys_wake")
	want(o.db.DB, "missing or disabled")
	o.db.MustExec("ALTER TABLE work ENABLE TRIGGER lastcallsys_wake; ALTER TABLE work RENAME TO renamed; DROP TABLE lastcall_work")
	o.cfg.Table = "renamed"
	want(o.db.DB, "missing or disabled")
}
