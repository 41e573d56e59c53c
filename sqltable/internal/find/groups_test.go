package find_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/internal/stall"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

func TestRowsBehindADeadOneCostLittleAndDelayNoOtherGroup(t *testing.T) {
	eachShape(t, "g, n", func(tb *table) {
		const blocked = 2500
		tb.insert(blocked, "g", "'blocked'")
		tb.open(sqltable.Config{OrderedBy: "g"})
		tb.settle(task.Dead, tb.claim(10))
		tb.searchesTake(40 * time.Millisecond)
		for range 10 {
			time.Sleep(poll)
			tb.work(10)
		}

		tb.resetCounts()
		began, limit := time.Now(), 2*poll
		if tb.randomKeys {
			limit = time.Second
		}
		for range 6 {
			if wait := tb.waitFor(tb.insert(1, "g", "'other'"), 10); wait > limit {
				tb.Errorf("a row of another group waited %v", wait)
			}
			time.Sleep(time.Second / 3)
		}
		if elapsed := time.Since(began); tb.spent > elapsed/8 {
			tb.Errorf("searches took %v of %v", tb.spent, elapsed)
		}
		if searches := tb.count("AND 1 = 1 ORDER BY"); tb.rowsRead > 400*searches+500 {
			tb.Errorf("%d searches read %d rows", searches, tb.rowsRead)
		}
		if leftOut := tb.count("NOT IN") > 0; leftOut == (tb.index != "") {
			tb.Errorf("the database stepped over the blocked rows: %t", leftOut)
		}
	})
}

func TestEveryGroupIsFoundBehindManyBlockedOnesAndKeepsItsOrder(t *testing.T) {
	eachShape(t, "g, n", func(tb *table) {
		first := tb.insert(2100, "g", tb.text("n % 30")) + 1
		tb.insert(40, "g", "'0 long'")
		tb.insert(40, "g", "NULL")
		tb.insert(40, "g", tb.text("100 + n % 20"))
		tb.open(sqltable.Config{OrderedBy: "g"})
		tb.kill("n <= 30")
		tb.searchesTake(poll)

		var done []int
		for claims := 0; claims < 60 && len(done) < 120; claims++ {
			done = append(done, tb.work(100)...)
		}
		long := slices.DeleteFunc(slices.Clone(done), func(n int) bool { return n >= first+40 })
		if len(done) != 120 || len(long) != 40 || !slices.IsSorted(long) || long[0] != first {
			tb.Errorf("did %d rows, of the long group %v", len(done), long)
		}
		verify := demand(10)
		verify.Verify = true
		if !tb.ask(verify).Drained {
			tb.Error("the table is not drained")
		}
	})
}

func TestARowThatComesBeforeTheDeadOneOfItsGroupRuns(t *testing.T) {
	eachShape(t, "g, n", func(tb *table) {
		tb.insert(2100, "g", "'one'")
		tb.open(sqltable.Config{OrderedBy: "g"})
		tb.work(1)
		tb.settle(task.Dead, tb.claim(1))
		tb.work(1)
		tb.db.MustExec("UPDATE work SET sent = 0 WHERE n = 1")
		tb.waitFor(1, 1)
	})
}

func TestAHeadWithManyGroupsSparesScansOfTheRest(t *testing.T) {
	on(t, testenv.SQLite, func(tb *table) {
		tb.insert(9000, "g", "n % 100")
		far := tb.insert(1, "g", "'far'")
		tb.open(sqltable.Config{OrderedBy: "g"})
		for range 3 {
			tb.work(100)
		}
		if tb.rowsRead > 4000 {
			tb.Errorf("three claims read %d rows", tb.rowsRead)
		}
		time.Sleep(5 * time.Second)
		if !slices.Contains(tb.work(200), far) {
			tb.Error("the group at the far end got no turn")
		}
	})
}

func TestABusyGroupIsReadFurtherAheadAndWithoutAPause(t *testing.T) {
	on(t, testenv.SQLite, func(tb *table) {
		tb.insert(300, "g", "'busy'")
		tb.open(sqltable.Config{OrderedBy: "g"})
		tb.searchesTake(time.Second)
		for want := 1; want <= 300; want++ {
			if got := tb.work(10); !slices.Equal(got, []int{want}) {
				tb.Fatalf("got rows %v, want %d", got, want)
			}
		}
		if tb.spent > 8*time.Second {
			tb.Errorf("the searches took %v", tb.spent)
		}
	})
}

func TestAClaimLeavesHalfOfManyGroupsForTheNext(t *testing.T) {
	on(t, testenv.SQLite, func(tb *table) {
		tb.insert(2000, "g", "n % 1000")
		tb.open(sqltable.Config{OrderedBy: "g"})
		if first, second := len(tb.claim(2000)), len(tb.claim(2000)); first != 500 || second != 500 {
			tb.Errorf("the claims got %d and %d rows", first, second)
		}
	})
}

func TestTheDeadRowThatHoldsEverythingBackIsNamedUntilItIsGone(t *testing.T) {
	eachShape(t, "g, n", func(tb *table) {
		tb.insert(1, "g", "'lone'")
		tb.open(sqltable.Config{OrderedBy: "g"})
		wantSign := func(when string, cause stall.Cause) stall.Sign {
			tb.Helper()
			for range 3 {
				time.Sleep(time.Second)
				tb.wantRows(tb.work(10))
			}
			sign := tb.session.(stall.Watcher).Trouble()
			if sign.Cause != cause {
				tb.Errorf("%s the sign is %+v", when, sign)
			}
			return sign
		}
		tb.settle(task.Dead, tb.claim(1))
		wantSign("with nothing behind the dead row", "")

		tb.insert(300, "g", "'blocked'")
		time.Sleep(time.Second)
		head := tb.claim(1)
		wantSign("while the group's first row runs", "")
		tb.settle(task.Dead, head)
		sign := wantSign("once it is dead", stall.Group)
		if !strings.Contains(sign.Detail, " "+head[0].Item.Key+" ") {
			tb.Errorf("%q does not name the row %s", sign.Detail, head[0].Item.Key)
		}
		if later := wantSign("later", stall.Group); !later.Since.Equal(sign.Since) {
			tb.Errorf("its start moved from %v to %v", sign.Since, later.Since)
		}

		tb.db.MustExec("UPDATE work SET sent = 1")
		wantSign("with no row pending", "")
	})
}

func TestRowsInsertedDuringAScanAreEachFoundOnceAndSoon(t *testing.T) {
	db := testenv.NewDB(t, testenv.SQLite)
	faketime.Test(t, func(t *testing.T) {
		tb := newTable(t, db.Reopen(t), shape{index: "g"})
		tb.insert(2100, "g", "'m'")
		tb.open(sqltable.Config{OrderedBy: "g"})
		tb.kill("n = 1")
		// The scan has passed the place of the first new row, and goes on to see the second.
		tb.cost = func(statement string) time.Duration {
			if tb.last > 2100 || !strings.Contains(statement, `"g" IS NOT NULL`) {
				return 0
			}
			tb.insert(1, "g", "'a'")
			tb.insert(2, "g", "'z'")
			return time.Second
		}
		tb.wantRows(slices.Concat(tb.work(10), tb.work(10), tb.work(10)), 2102, 2103, 2101)
		if claims := tb.count("INSERT"); claims != 2 {
			t.Errorf("three rows took %d claims", claims)
		}
	})
}
