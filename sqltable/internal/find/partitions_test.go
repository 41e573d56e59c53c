package find_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/internal/partition"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// rooms stands in for a task. Partitions that it does not list have room for 100 rows.
type rooms map[string]partition.Room

func (r rooms) Room(name string) partition.Room {
	if room, listed := r[name]; listed {
		return room
	}
	return partition.Room{Items: 100}
}

// divide starts a session whose partitions are the column p.
func (tb *table) divide(cfg sqltable.Config, r rooms) {
	cfg.PartitionBy = "p"
	tb.open(cfg)
	if !tb.session.(partition.Session).UsePartitions(r) {
		tb.Fatal("the session has no partitions")
	}
}

func partitionsOf(deliveries []task.Delivery[item]) (names []string) {
	for _, d := range deliveries {
		names = append(names, d.Receipt.(partition.Receipt).Partition())
	}
	return names
}

func (tb *table) wantRows(got []int, want ...int) {
	tb.Helper()
	if !slices.Equal(got, want) {
		tb.Errorf("got rows %v, want %v", got, want)
	}
}

func TestPartitionsTakeTurnsWithinTheirRoom(t *testing.T) {
	eachShape(t, "p, n", func(tb *table) {
		tb.insert(2100, "p", "'a'")
		tb.insert(50, "p", "NULL")
		tb.insert(50, "p", "'b'")
		tb.divide(sqltable.Config{}, rooms{"b": {Items: 1}})

		var order []string
		for range 6 {
			order = append(order, partitionsOf(tb.claim(1))...)
			time.Sleep(poll)
		}
		if first := slices.Sorted(slices.Values(order[:3])); !slices.Equal(first, []string{partition.Null, "a", "b"}) || !slices.Equal(order[:3], order[3:]) {
			tb.Errorf("the turns were %q", order)
		}
		tb.wantRows(slices.Sorted(slices.Values(tb.work(7))), 3, 4, 5, 2103, 2104, 2105, 2153)
	})
}

func TestAClosedPartitionAtTheHeadCostsLittleAndDelaysNoOther(t *testing.T) {
	for name, cfg := range map[string]sqltable.Config{"alone": {}, "with groups": {OrderedBy: "g"}} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, "p, n", func(tb *table) {
				r := rooms{"closed": {}}
				tb.insert(2100, "p, g", "'closed', "+tb.text("n"))
				tb.divide(cfg, r)
				tb.searchesTake(30 * time.Millisecond)
				tb.wantRows(tb.work(10))

				tb.resetCounts()
				for range 3 {
					if wait := tb.waitFor(tb.insert(1, "p, g", "'open', 'other'"), 10); wait > 900*time.Millisecond {
						tb.Errorf("another partition's row waited %v", wait)
					}
					time.Sleep(time.Second)
				}
				if searches := tb.count("AND 1 = 1 ORDER BY"); tb.rowsRead > 400*searches+200 {
					tb.Errorf("%d searches read %d rows", searches, tb.rowsRead)
				}
				verify := demand(10)
				verify.Verify = true
				if claimed := tb.ask(verify); claimed.Drained || claimed.More || len(claimed.Deliveries) > 0 {
					tb.Errorf("with only the closed partition left, the answer is %+v", claimed)
				}
				delete(r, "closed")
				tb.wantRows(tb.work(2), 1, 2)
			})
		})
	}
}

func TestAGroupThatSpansPartitionsKeepsItsOrder(t *testing.T) {
	eachShape(t, "p, n", func(tb *table) {
		r := rooms{"closed": {}, "b": {}}
		tb.insert(2100, "p, g", "'closed', NULL")
		for _, p := range []string{"'z'", "'a'", "'b'", "'a'"} {
			tb.insert(1, "p, g", p+", 'one'")
		}
		tb.divide(sqltable.Config{OrderedBy: "g"}, r)
		tb.searchesTake(poll)
		tb.wantRows(slices.Concat(tb.work(10), tb.work(10), tb.work(10)), 2101, 2102)
		delete(r, "b")
		tb.wantRows(slices.Concat(tb.work(10), tb.work(10)), 2103, 2104)
	})
}

func TestATurnIsOneFullBatchInTheOrderOfTheSort(t *testing.T) {
	on(t, testenv.SQLite, func(tb *table) {
		// The head of the backlog has about 30 rows of each partition, which is short of a batch.
		r := rooms{}
		tb.insert(7000, "p", "'p' || (n % 70)")
		for _, name := range tb.db.Strings("SELECT DISTINCT p FROM work") {
			r[name] = partition.Room{Items: 100, Batch: 50}
		}
		tb.divide(sqltable.Config{Sort: "n DESC"}, r)
		deliveries := tb.claim(120)
		if got := slices.Compact(partitionsOf(deliveries)); len(deliveries) != 100 || len(got) != 2 {
			tb.Fatalf("got %d rows of the partitions %v", len(deliveries), got)
		}
		tb.wantRows(numbers(deliveries)[48:52], 7000-48*70, 7000-49*70, 6999, 6929)
	})
}

func TestDueEntriesOfAClosedPartitionAreLeftAndHideNoOthers(t *testing.T) {
	eachShape(t, "p, n", func(tb *table) {
		r := rooms{"closed": {}, partition.Null: {}}
		tb.insert(300, "p", "'closed'")
		tb.insert(30, "p", "NULL")
		open := tb.insert(1, "p", "'open'")
		tb.divide(sqltable.Config{}, r)
		// These are written as the last release writes them.
		tb.db.MustExec("INSERT INTO lastcall_work (key_1, state, token, due_ms, seed, attempts) SELECT id, 7, 0, n, 1, 1 FROM work")
		tb.wantRows(tb.work(10), open)
		tb.wantRows(tb.work(10))

		// A retry goes ahead of a new row, so that it cannot starve in a partition that has little room.
		tb.insert(1, "p", "'closed'")
		r["closed"] = partition.Room{Items: 2}
		deliveries := tb.claim(10)
		tb.wantRows(numbers(deliveries), 1, 2)
		if got := partitionsOf(deliveries); !slices.Equal(got, []string{"closed", "closed"}) {
			tb.Errorf("the retries are of the partitions %q", got)
		}
	})
}

func TestDueEntriesThatFillEveryClaimDoNotStarveAnotherPartition(t *testing.T) {
	on(t, testenv.SQLite, func(tb *table) {
		tb.insert(20, "p", "'down' || n")
		tb.divide(sqltable.Config{}, rooms{})
		tb.db.MustExec("INSERT INTO lastcall_work (key_1, state, token, due_ms, seed, attempts) SELECT id, 7, 0, n, 1, 1 FROM work")
		tb.insert(10, "p", "'back'")
		tb.wantRows(slices.Concat(tb.work(2), tb.work(2), tb.work(2), tb.work(2)), 1, 2, 21, 22, 3, 4, 23, 24)
	})
}

func TestAProbeTakesAnUntriedRowOrElseTheEntryDueLongest(t *testing.T) {
	for name, cfg := range map[string]sqltable.Config{
		"cursor": {}, "sort": {Sort: "n"}, "groups": {OrderedBy: "g"}, "partitions": {PartitionBy: "p"}, "both": {PartitionBy: "p", OrderedBy: "g"},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, testenv.SQLite, func(tb *table) {
				tb.insert(6, "p", "'down'")
				r := rooms{}
				if cfg.PartitionBy == "" {
					tb.open(cfg)
				} else {
					tb.divide(cfg, r)
				}
				deliveries := tb.claim(2)
				tb.settle(task.HandedBack, deliveries[:1])
				tb.settle(task.Retry, deliveries[1:])
				tb.db.MustExec("UPDATE lastcall_work SET due_ms = 10 - key_1")

				var got []int
				for _, newest := range []bool{true, true, false, false, false, false} {
					d := demand(10)
					if r["down"] = (partition.Room{Items: 1, Untried: true, Newest: newest}); cfg.PartitionBy == "" {
						d = demand(1)
						d.Untried, d.Newest = true, newest
					}
					time.Sleep(time.Second)
					got = append(got, numbers(tb.ask(d).Deliveries)...)
				}
				tb.wantRows(got, 6, 5, 3, 4, 2, 1)
			})
		})
	}
}

func TestMySQLReadsTheHeadThroughTheIndexThatHasItsOrder(t *testing.T) {
	on(t, testenv.MySQL, func(tb *table) {
		tb.insert(10, "p", "'a'")
		tb.db.MustExec("ALTER TABLE work ADD INDEX hidden (sent, id), ADD INDEX by_partition (sent, p, id), ADD INDEX in_order (sent, id, n)")
		hide := "INVISIBLE"
		if strings.Contains(tb.db.Strings("SELECT version()")[0], "MariaDB") {
			hide = "IGNORED"
		}
		tb.db.MustExec("ALTER TABLE work ALTER INDEX hidden " + hide)
		tb.divide(sqltable.Config{}, rooms{})
		if tb.wantRows(tb.work(1), 1); tb.count("FORCE INDEX (`in_order`)") != 1 {
			tb.Errorf("the statements were %q", tb.statements)
		}
	})
}

func TestANewPartitionIsSoonFoundAmongManyThatTakeLittle(t *testing.T) {
	db := testenv.NewDB(t, testenv.SQLite)
	faketime.Test(t, func(t *testing.T) {
		tb, r := newTable(t, db.Reopen(t), shape{randomKeys: true, index: "p, n"}), rooms{}
		tb.insert(4000, "p", "n % 50")
		for p := range 50 {
			r[strconv.Itoa(p)] = partition.Room{Items: p % 2}
		}
		tb.divide(sqltable.Config{}, r)
		tb.work(100)
		tb.cost = func(statement string) (took time.Duration) {
			if strings.Contains(statement, "WHERE (sent = 0) AND") {
				took = 3 * time.Millisecond
			}
			return took
		}
		for range 2 {
			if wait := tb.waitFor(tb.insert(1, "p", "'new'"), 100); wait >= time.Second {
				t.Errorf("its row waited %v", wait)
			}
		}
	})
}
