package find_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
)

func isSweep(statement string) bool {
	return strings.Contains(statement, "WHERE (sent = 0) AND") && strings.Contains(statement, " <= ")
}

func TestACostlySweepGetsATenthOfAnIdleTasksTime(t *testing.T) {
	on(t, testenv.SQLite, func(tb *table) {
		tb.insert(2, "priority", "1")
		tb.open(sqltable.Config{})
		tb.kill("n = 1") // so that something is pending
		tb.work(10)
		tb.cost = func(statement string) (took time.Duration) {
			if isSweep(statement) {
				took = 100 * time.Millisecond
			}
			return took
		}
		began := time.Now()
		for range 100 {
			tb.work(10)
			time.Sleep(poll)
		}
		if elapsed := time.Since(began); tb.spent == 0 || tb.spent > elapsed/8 {
			tb.Errorf("sweeps took %v of %v", tb.spent, elapsed)
		}
	})
}

func TestASweepOverManyDeadRowsLetsNewRowsInBetweenItsPages(t *testing.T) {
	on(t, testenv.SQLite, func(tb *table) {
		tb.insert(5100, "priority", "1")
		late := tb.insert(1, "sent", "1")
		tb.insert(1, "priority", "1")
		tb.open(sqltable.Config{})
		tb.kill("n <= 5100")
		tb.work(10)
		time.Sleep(1500 * time.Millisecond) // the janitor counts the dead rows, and a sweep falls due

		tb.db.MustExec("UPDATE work SET sent = 0 WHERE n = ?", late)
		fresh := tb.insert(1, "priority", "1")
		for _, want := range []int{fresh, late} {
			if got := tb.work(10); len(got) != 1 || got[0] != want {
				tb.Errorf("got rows %v, want %d", got, want)
			}
		}
	})
}

func TestAnIdlePollIsOneStatementAndAFirstRowNeedsNoSearch(t *testing.T) {
	on(t, testenv.SQLite, func(tb *table) {
		tb.open(sqltable.Config{})
		for range 20 {
			tb.work(10)
			time.Sleep(poll)
		}
		if len(tb.statements) != 20 {
			tb.Errorf("20 polls sent %d statements", len(tb.statements))
		}
		tb.resetCounts()
		tb.insert(1, "priority", "1")
		if got, searches := tb.work(10), tb.count("WHERE (sent = 0)"); len(got) != 1 || searches != 1 {
			tb.Errorf("got rows %v with %d searches", got, searches)
		}
	})
}

func TestAnIdlePollWithNoIndexToServeItIsPaced(t *testing.T) {
	on(t, testenv.SQLite, func(tb *table) {
		tb.insert(1, "priority", "1")
		tb.open(sqltable.Config{})
		tb.work(10)
		tb.cost = func(statement string) (took time.Duration) {
			if strings.HasSuffix(statement, "LIMIT 16") {
				took = 50 * time.Millisecond
			}
			return took
		}
		for range 100 {
			tb.work(10)
			time.Sleep(poll)
		}
		if tb.spent == 0 || tb.spent > 300*time.Millisecond {
			tb.Errorf("100 polls spent %v on probes", tb.spent)
		}
		if wait := tb.waitFor(tb.insert(1, "priority", "1"), 10); wait > poll {
			tb.Errorf("a new row waited %v", wait)
		}
	})
}

func TestPostgresWithoutStatisticsDoesNotReadTheBacklogForEachClaim(t *testing.T) {
	on(t, testenv.Postgres, func(tb *table) {
		tb.db.MustExec("ALTER TABLE work SET (autovacuum_enabled = off)")
		tb.db.MustExec("CREATE SEQUENCE rows_tested")
		tb.insert(5000, "priority", "1")
		tb.open(sqltable.Config{Pending: "sent = 0 AND nextval('rows_tested') > 0"})
		tb.claim(100)
		tb.claim(100)
		before := tb.db.Int("SELECT last_value FROM rows_tested")
		tb.claim(100)
		if tested := tb.db.Int("SELECT last_value FROM rows_tested") - before; tested > 500 {
			tb.Errorf("a claim of 100 rows tested %d", tested)
		}
	})
}

func TestALoneProcessInABacklogSearchesOnceForSeveralClaims(t *testing.T) {
	on(t, testenv.SQLite, func(tb *table) {
		const size = 300
		searches := func(claims int) int {
			tb.resetCounts()
			for range claims {
				tb.work(size)
			}
			return tb.count("ORDER BY")
		}
		tb.insert(20*size, "priority", "1")
		tb.open(sqltable.Config{})
		tb.cost = func(statement string) (took time.Duration) {
			if strings.Contains(statement, "ORDER BY") {
				took = time.Millisecond
			}
			return took
		}
		searches(3)
		if n := searches(6); n != 2 {
			tb.Errorf("six claims made %d searches, want 2", n)
		}
		// Keys that were read ahead would only be lost to a peer that has shown itself.
		tb.kill(fmt.Sprint("n = ", 10*size+1))
		searches(2)
		if n := searches(2); n != 2 {
			tb.Errorf("two claims after a lost row made %d searches, want 2", n)
		}
	})
}

func TestASearchLooksUpEntriesOnlyIfSomeLieAhead(t *testing.T) {
	on(t, testenv.MySQL, func(tb *table) {
		tb.insert(400, "priority", "1")
		tb.open(sqltable.Config{})
		tb.claim(100)
		tb.claim(100)
		search := tb.statements[slices.IndexFunc(tb.statements, func(s string) bool { return strings.Contains(s, "`id` > 100") })]

		conn, err := tb.db.Conn(tb.Context())
		tb.must(err)
		defer conn.Close()
		lookUps := func() (n int) {
			tb.must(conn.QueryRowContext(tb.Context(), "SHOW SESSION STATUS LIKE 'Handler_read_key'").Scan(new(string), &n))
			return n
		}
		before := lookUps()
		_, err = conn.ExecContext(tb.Context(), strings.ReplaceAll(search, "> 100", "> 200"))
		tb.must(err)
		if n := lookUps() - before; n > 10 {
			tb.Errorf("a search for 100 rows made %d look-ups", n)
		}

		tb.kill("n BETWEEN 202 AND 300")
		if got := tb.work(2); !slices.Equal(got, []int{201, 301}) {
			tb.Errorf("got rows %v, want those around the dead ones", got)
		}
	})
}

func TestSQLiteStepsOverDeadRowsWithoutASubqueryForEachOrAListOfAll(t *testing.T) {
	on(t, testenv.SQLite, func(tb *table) {
		tb.insert(3, "priority", "1")
		tb.open(sqltable.Config{})
		tb.kill("n < 3")
		if got := tb.work(10); !slices.Equal(got, []int{3}) {
			tb.Errorf("got rows %v, want the one that is not dead", got)
		}
		search := tb.statements[slices.IndexFunc(tb.statements, func(s string) bool { return strings.Contains(s, "AND 1 = 1") })]
		rows, err := tb.db.QueryContext(tb.Context(), "EXPLAIN QUERY PLAN "+search)
		tb.must(err)
		defer rows.Close()
		for rows.Next() {
			var step string
			if tb.must(rows.Scan(new(int), new(int), new(int), &step)); strings.Contains(step, "SUBQUERY") {
				tb.Errorf("the search has the step %q", step)
			}
		}
		tb.must(rows.Err())
	})
}
