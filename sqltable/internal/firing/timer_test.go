package firing_test

import (
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/cron"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/firing"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// world is a database whose clock the test sets.
type world struct {
	t       *testing.T
	db      *testenv.DB
	dialect *dialect.Dialect
}

func newWorld(t *testing.T, db *testenv.DB, now string) world {
	db.MustExec("CREATE TABLE clock (ms bigint)")
	db.MustExec("INSERT INTO clock VALUES (0)")
	db.MustExec("CREATE TABLE side (key_1 varchar(30), state integer)")
	actual, err := dialect.For(string(db.Kind))
	must(t, err)
	d := *actual
	d.Syntax = new(*actual.Syntax)
	d.Syntax.Now = "(SELECT ms FROM clock)"
	w := world{t, db, &d}
	w.setClock(now)
	return w
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w world) setClock(now string) {
	at, err := firing.TimeOf(now)
	must(w.t, err)
	w.db.MustExec("UPDATE clock SET ms = ?", at.UnixMilli())
}

// start is the start of a process.
func (w world) start(text, zone string, missed firing.Missed) firing.Timer {
	location, err := time.LoadLocation(zone)
	must(w.t, err)
	expression, err := cron.Parse(text, location)
	must(w.t, err)
	pool := client.FromSQL(w.db.DB)
	tables, err := firing.Locate(w.t.Context(), pool, schema.Request{Task: "job", Dialect: w.dialect})
	must(w.t, err)
	must(w.t, tables.Ensure(w.t.Context(), pool))
	timer := firing.Timer{
		Rule: firing.Rule{Expression: expression, Missed: missed}, Tables: tables,
		DB: conn.Open(pool, w.dialect, time.Minute, "side"), Side: "side", Log: slog.New(slog.DiscardHandler),
	}
	w.t.Cleanup(timer.DB.Close)
	must(w.t, timer.Enrol(w.t.Context()))
	return timer
}

const longAgo = 24 * time.Hour

// tick returns the firings that there are afterwards.
func (w world) tick(timer firing.Timer, now string, free time.Duration) []string {
	w.setClock(now)
	_, err := timer.Tick(w.t.Context(), free)
	must(w.t, err)
	return w.db.Strings("SELECT firing FROM lastcallsys_firings_job ORDER BY firing")
}

func (w world) finish() { w.db.MustExec("DELETE FROM lastcallsys_firings_job") }

// wantFired finishes each firing as it comes, until no more do.
func (w world) wantFired(timer firing.Timer, now string, want ...string) {
	w.t.Helper()
	var fired []string
	for rows := w.tick(timer, now, longAgo); len(rows) > 0; rows = w.tick(timer, now, longAgo) {
		fired = append(fired, rows...)
		w.finish()
	}
	if !slices.Equal(fired, want) {
		w.t.Errorf("at %s, %s fired %q, want %q", now, timer.Rule.Expression, fired, want)
	}
}

func inSQLite(t *testing.T, now string) world {
	t.Parallel()
	return newWorld(t, testenv.NewDB(t, testenv.SQLite), now)
}

func TestMissedFirings(t *testing.T) {
	t.Parallel()
	for missed, want := range map[firing.Missed][]string{
		firing.MissedAll:  {"2026-01-01T11:00:00Z", "2026-01-01T12:00:00Z", "2026-01-01T13:00:00Z"},
		firing.MissedLast: {"2026-01-01T13:00:00Z"},
		firing.MissedNone: nil,
	} {
		t.Run(string(missed), func(t *testing.T) {
			w := inSQLite(t, "2026-01-01T10:00:01Z")
			w.wantFired(w.start("@hourly", "UTC", missed), "2026-01-01T10:00:01Z") // nothing from the past
			w.setClock("2026-01-01T13:30:00Z")
			timer := w.start("@hourly", "UTC", missed)
			w.wantFired(timer, "2026-01-01T13:30:00Z", want...)
			w.wantFired(timer, "2026-01-01T14:00:02Z", "2026-01-01T14:00:00Z")
			w.wantFired(timer, "2026-01-01T13:59:00Z") // the clock is set back
			w.wantFired(timer, "2026-01-01T14:00:00Z")
		})
	}
}

func TestAllMakesUpForTheLatestThousand(t *testing.T) {
	w := inSQLite(t, "2020-01-01T00:00:00Z")
	timer := w.start("* * * * * *", "UTC", firing.MissedAll)
	if got := w.tick(timer, "2026-01-01T00:16:40Z", 0); !slices.Equal(got, []string{"2026-01-01T00:00:01Z"}) {
		t.Errorf("it begins with %q", got)
	}
}

func TestUnfinishedFiringHoldsBackTheNextUnlessItIsDead(t *testing.T) {
	w := inSQLite(t, "2026-01-01T10:30:00Z")
	timer := w.start("@hourly", "UTC", firing.MissedLast)
	w.tick(timer, "2026-01-01T11:00:00Z", 0)
	w.db.MustExec("INSERT INTO side VALUES ('2026-01-01T11:00:00Z', 7)")
	if got := w.tick(timer, "2026-01-01T13:00:00Z", 0); len(got) != 1 {
		t.Errorf("beside a waiting firing there are %q", got)
	}
	w.db.MustExec("UPDATE side SET state = 8")
	if got := w.tick(timer, "2026-01-01T13:10:00Z", 0); !slices.Equal(got, []string{"2026-01-01T11:00:00Z", "2026-01-01T13:00:00Z"}) {
		t.Errorf("beside a dead firing there are %q", got)
	}
}

func TestNoneDropsWhatPassesDuringAFiringOrBeforeAStart(t *testing.T) {
	w := inSQLite(t, "2026-01-01T10:00:01Z")
	timer := w.start("*/10 * * * * *", "UTC", firing.MissedNone)
	if got := w.tick(timer, "2026-01-01T10:00:12Z", time.Second); len(got) > 0 {
		t.Errorf("a process that started after the time fired %q", got)
	}
	if got := w.tick(timer, "2026-01-01T10:00:12Z", longAgo); len(got) != 1 {
		t.Errorf("its older peer fired %q", got)
	}
	w.tick(timer, "2026-01-01T10:00:20Z", longAgo)
	w.finish()
	w.wantFired(timer, "2026-01-01T10:00:25Z")
	w.wantFired(timer, "2026-01-01T10:00:30Z", "2026-01-01T10:00:30Z")
}

func TestChangedExpressionFiresNothingFromThePast(t *testing.T) {
	w := inSQLite(t, "2026-01-01T00:00:00Z")
	old := w.start("0 3 * * *", "UTC", firing.MissedAll)
	w.wantFired(old, "2026-01-01T10:00:00Z", "2026-01-01T03:00:00Z")
	changed := w.start("0 3,5 * * *", "UTC", firing.MissedAll)
	w.wantFired(changed, "2026-01-01T10:00:00Z")

	// While both run, a time that they share fires once.
	w.wantFired(old, "2026-01-02T03:00:00Z", "2026-01-02T03:00:00Z")
	w.wantFired(changed, "2026-01-02T03:00:00Z")
	w.wantFired(changed, "2026-01-02T05:00:00Z", "2026-01-02T05:00:00Z")

	w.setClock("2026-01-02T11:00:00Z")
	moved := w.start("0 3,5 * * *", "America/New_York", firing.MissedAll)
	w.wantFired(moved, "2026-01-03T09:00:00Z", "2026-01-03T08:00:00Z")
}

func TestEachNightFiresOnceThroughDaylightSaving(t *testing.T) {
	w := inSQLite(t, "2026-03-28T12:00:00Z")
	timer := w.start("30 2 25,26,29,30 3,10 *", "Europe/Paris", firing.MissedAll)
	w.wantFired(timer, "2026-03-29T00:59:59Z")
	w.wantFired(timer, "2026-03-29T01:00:00Z", "2026-03-29T01:00:00Z")
	w.wantFired(timer, "2026-10-25T00:30:00Z", "2026-03-30T00:30:00Z", "2026-10-25T00:30:00Z")
	w.wantFired(timer, "2026-10-25T01:30:00Z")
	w.wantFired(timer, "2026-10-26T01:30:00Z", "2026-10-26T01:30:00Z")
}

func TestOfManyThatSeeATimeOneFiresIt(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		w := newWorld(t, db, "2026-01-01T00:00:00Z")
		timer := w.start("* * * * * *", "UTC", firing.MissedAll)
		w.setClock("2026-01-01T00:01:00Z")
		for second := range 10 {
			var ticks sync.WaitGroup
			for range 4 {
				ticks.Go(func() {
					if _, err := timer.Tick(t.Context(), 0); err != nil {
						t.Error(err)
					}
				})
			}
			ticks.Wait()
			want := firing.Key(time.Date(2026, 1, 1, 0, 0, second+1, 0, time.UTC))
			if got := db.Strings("SELECT firing FROM lastcallsys_firings_job"); !slices.Equal(got, []string{want}) {
				t.Fatalf("the firings are %q, want %s", got, want)
			}
			w.finish()
		}
	})
}
