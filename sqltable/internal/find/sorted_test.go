package find_test

import (
	"slices"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
)

func TestAnUrgentRowOvertakesWhatACostlySearchReadAhead(t *testing.T) {
	eachShape(t, "priority DESC", func(tb *table) {
		tb.insert(20, "priority", "9")
		tb.insert(1000, "priority", "1")
		tb.open(sqltable.Config{Sort: "priority DESC"})
		tb.kill("priority = 9")
		tb.searchesTake(300 * time.Millisecond) // as if the dead rows were many
		for range 3 {
			tb.work(2)
		}

		tb.resetCounts()
		began, limit, share := time.Now(), poll, 15
		if tb.randomKeys {
			limit, share = time.Second, 2
		}
		humble := tb.insert(1, "priority", "0")
		for _, priority := range []string{"10", "9", "5"} {
			if wait := tb.waitFor(tb.insert(1, "priority", priority), 2); wait > limit {
				tb.Errorf("a row of priority %s waited %v", priority, wait)
			}
			time.Sleep(poll)
		}
		if elapsed := time.Since(began); tb.spent > elapsed/time.Duration(share) {
			tb.Errorf("searches took %v of %v", tb.spent, elapsed)
		}
		if slices.Contains(tb.work(2), humble) || tb.db.Int("SELECT sent FROM work WHERE n = ?", humble) != 0 {
			tb.Error("a new row of low priority overtook the backlog")
		}
	})
}

func TestATrickleBehindDeadRowsIsPromptAndItsSearchesArePaced(t *testing.T) {
	on(t, testenv.SQLite, func(tb *table) {
		tb.insert(20, "priority", "9")
		tb.open(sqltable.Config{Sort: "priority DESC"})
		tb.kill("priority = 9")
		tb.searchesTake(300 * time.Millisecond)
		began := time.Now()
		for range 30 {
			if wait := tb.waitFor(tb.insert(1, "priority", "1"), 10); wait > 400*time.Millisecond {
				tb.Errorf("a row waited %v", wait)
			}
			time.Sleep(time.Second / 3)
		}
		if elapsed := time.Since(began); tb.spent > elapsed/6 {
			tb.Errorf("searches took %v of %v", tb.spent, elapsed)
		}
	})
}

func TestACostlySearchIsSpreadOverManyRows(t *testing.T) {
	on(t, testenv.SQLite, func(tb *table) {
		tb.insert(1000, "priority", "n")
		tb.open(sqltable.Config{Sort: "priority"})
		tb.searchesTake(100 * time.Millisecond)
		done := 0
		for range 101 {
			done += len(tb.work(10))
		}
		if done != 1000 || tb.spent > 400*time.Millisecond {
			tb.Errorf("the searches for %d rows took %v", done, tb.spent)
		}
	})
}
