//go:build unix

package tables

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

// sweepBound is how long a row behind the cursor may wait in a small table.
const sweepBound = 5 * time.Second

func TestALateCommitIsFoundWhileNewerRowsNeverRunOut(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		o := outbox.New(t, db, answerAfter(20*time.Millisecond))
		commit := func() { db.MustExec("INSERT INTO notes (id, body) VALUES (1, 'late')") }
		if db.Kind == testenv.SQLite { // one writer at a time, so a low key can only be given late
			db.MustExec("INSERT INTO notes (id, body) VALUES (2, 'newer')")
		} else {
			tx, err := db.Begin()
			if err != nil {
				t.Fatal(err)
			}
			defer tx.Rollback()
			if _, err := tx.Exec("INSERT INTO notes (body) VALUES ('late')"); err != nil {
				t.Fatal(err)
			}
			commit = func() {
				if err := tx.Commit(); err != nil {
					t.Fatal(err)
				}
			}
		}
		o.Add(10_000, "newer") // 100 s of work
		w := o.Start(outbox.Config{Workers: 2})
		o.Receiver.Wait(200)
		commit()
		committed := time.Now()
		outbox.AtMost(t, "finding the late row", o.Receiver.WaitFor("1", 1).Start.Sub(committed), sweepBound)
		w.Stop()
		o.AuditOnce()
	})
}

func TestFailingRowsDoNotHoldUpHealthyOnes(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		const failing, bursts, burst, backoff = 10_000, 15, 2, 2 * time.Second
		o := outbox.New(t, db, func(d receiver.Delivery) int {
			if d.Field("body") == "healthy" {
				return http.StatusOK
			}
			d.Hold(20 * time.Millisecond) // so that one pass over the failing rows takes 50 s
			return http.StatusInternalServerError
		})
		o.Add(1, "{not JSON")
		o.Add(failing, `"failing"`)
		w := o.Start(outbox.Config{Workers: 4, Task: []string{"json: [body]", fmt.Sprintf("backoff: {min: %v, max: 1m}", backoff)}})
		o.Receiver.Wait(200)

		// Each burst waits for the one before. The newest row goes first, so rows that came faster than the machine can work would bury each other.
		var slowest time.Duration
		for range bursts {
			o.Add(burst, `"healthy"`)
			added := time.Now()
			for _, key := range db.Strings("SELECT id FROM notes ORDER BY id DESC LIMIT ?", burst) {
				slowest = max(slowest, o.Receiver.WaitFor(key, 1).Start.Sub(added))
			}
			time.Sleep(400 * time.Millisecond)
		}
		o.WaitPending(1 + failing)
		w.Stop()

		retries := 0
		for key, deliveries := range o.Receiver.ByKey() {
			for i, d := range deliveries[1:] {
				retries++
				if gap := d.Start.Sub(deliveries[i].End); gap < backoff {
					t.Fatalf("row %s was retried after %v, with a backoff of %v", key, gap, backoff)
				}
			}
		}
		outbox.AtMost(t, "the slowest healthy row", slowest, 2*time.Second)
		if retries == 0 {
			t.Error("fresh rows left the retries no share of the workers")
		}
		if dead := o.Dead(); !slices.Equal(dead, []string{"1"}) || len(o.Receiver.Of("1")) > 0 {
			t.Errorf("dead rows are %q, want only the one that cannot be decoded, and that unsent", dead)
		}
		o.Audit()
	})
}

func TestStaleStatisticsAndNoIndexStillShareTheWork(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		const rows, delivered = 10_000, 1200
		o := outbox.New(t, db, answerAfter(20*time.Millisecond))
		o.Add(1, "first")
		workers := startAll(o, outbox.Config{Workers: 2, Task: []string{"side_table: claims"}}, "a", "b", "c")
		o.WaitPending(0)
		for _, table := range []string{"notes", "claims"} {
			switch db.Kind {
			case testenv.Postgres:
				db.MustExec("ALTER TABLE " + table + " SET (autovacuum_enabled = false)")
			case testenv.MySQL:
				db.MustExec("ALTER TABLE " + table + " STATS_AUTO_RECALC = 0")
			}
			db.MustExec(db.Pick("ANALYZE ", "ANALYZE ", "ANALYZE TABLE ") + table)
		}

		o.Add(rows, "hello")
		most := 0
		for goal := delivered / 6; goal <= delivered; goal += delivered / 6 { // a busy machine gets its patience for each part
			testenv.Eventually(t, "the deliveries", func() bool {
				most = max(most, db.Int("SELECT count(*) FROM claims"))
				return o.Receiver.Len() >= goal
			})
		}
		stopAll(workers)
		// Together they handle at most 300 rows a second.
		if most > 900 {
			t.Errorf("%d rows were claimed at once, which is over three seconds of work", most)
		}
		shares := map[string]int{}
		for _, d := range o.Receiver.All() {
			shares[outbox.Sender(d)]++
		}
		if min(shares["a"], shares["b"], shares["c"]) < delivered/10 {
			t.Errorf("the processes' shares are %v", shares)
		}
		o.AuditOnce()
	})
}
