//go:build unix

package tables

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

// keepsEveryHash makes the entries hold all that a version must compute as the other does: a fingerprint, a group and a dead row's content.
var keepsEveryHash = []string{"version: version", "ordered_by: body"}

// recordsAttempt writes a receipt that tells in which attempt its note succeeded.
const recordsAttempt = `sql: ["INSERT INTO attempts (note_id, attempt) VALUES (:id, :lastcall_attempt)"]`

func TestEntriesOutliveAnUpgradeAndARollback(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fromRelease bool
		keys        []string
	}{
		"upgrade":              {true, nil},
		"upgrade with hashes":  {true, keepsEveryHash},
		"rollback":             {false, nil},
		"rollback with hashes": {false, keepsEveryHash},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
				keys := append([]string{recordsAttempt, "backoff: {min: 1h}"}, test.keys...)
				before := outbox.Config{Released: test.fromRelease, Workers: 4, Lease: lease, Task: keys}
				after := before
				after.Released = !before.Released
				changeVersion(t, db, before, after)
			})
		})
	}
}

// changeVersion has one version leave a claimed, a waiting and a dead entry, and the other take them over.
func changeVersion(t *testing.T, db *testenv.DB, before, after outbox.Config) {
	const claimed, waiting, dead = "1", "2", "3"
	var changed atomic.Bool
	o := outbox.New(t, db, func(d receiver.Delivery) int {
		switch {
		case changed.Load():
			return http.StatusOK
		case d.Key == waiting:
			return http.StatusServiceUnavailable
		case d.Key == dead:
			return http.StatusUnprocessableEntity
		case d.Key == claimed:
			<-d.Gone
		}
		return http.StatusOK
	})
	db.MustExec("CREATE TABLE attempts (note_id BIGINT NOT NULL, attempt INTEGER NOT NULL)")
	for _, body := range []string{"claimed", "waiting", "dead", "done"} {
		o.Add(1, body)
	}

	first := o.Start(before)
	o.Receiver.WaitFor(claimed, 1)
	o.WaitPending(3)
	testenv.Eventually(t, "the two failures to be recorded", func() bool {
		return db.Int("SELECT count(*) FROM lastcall_push WHERE attempts = 1") == 2
	})
	first.Kill()
	deadBefore := o.DeadItemsUnder(before)
	if len(deadBefore) != 1 || deadBefore[0].ID != o.Receiver.WaitFor(dead, 1).ID {
		t.Fatalf("want row %s dead under its id, got %+v", dead, deadBefore)
	}

	changed.Store(true)
	second := o.Start(after)
	o.WaitPending(2)
	time.Sleep(2 * time.Second) // the janitor has seen the other two by then, and must not take them for edited
	if calls := len(o.Receiver.Of(waiting)); calls != 1 {
		t.Errorf("the waiting row was sent %d times before its backoff was over", calls)
	}
	db.MustExec("UPDATE lastcall_push SET due_ms = 1 WHERE key_1 = " + waiting)
	o.WaitPending(1)
	second.Stop()

	if deadAfter := o.DeadItemsUnder(after); !slices.Equal(deadAfter, deadBefore) || len(o.Receiver.Of(dead)) != 1 {
		t.Errorf("the dead row was sent %d times, and is now %+v; it was %+v", len(o.Receiver.Of(dead)), deadAfter, deadBefore)
	}
	// A crash costs no attempt, and the failure cost one.
	if got := db.Strings("SELECT attempt FROM attempts ORDER BY note_id"); !slices.Equal(got, []string{"1", "2", "1"}) {
		t.Errorf("the claimed, the waiting and the finished row succeeded in attempts %v, want 1, 2 and 1", got)
	}
	o.Audit()
}

func TestTheLastReleaseAndThisOneWorkSideBySide(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string][]string{"plain": nil, "with hashes": keepsEveryHash} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) { sideBySide(t, db, keys) })
		})
	}
}

// sideBySide has each version refuse the rows that the other must then retry, and both look after the same dead row.
func sideBySide(t *testing.T, db *testenv.DB, keys []string) {
	const old, current = "old", "current"
	o := outbox.New(t, db, func(d receiver.Delivery) int {
		switch body := d.Field("body"); {
		case body == "dead":
			return http.StatusUnprocessableEntity
		case body == "not for "+outbox.Sender(d):
			return http.StatusServiceUnavailable
		}
		d.Hold(10 * time.Millisecond)
		return http.StatusOK
	})
	// No lease lapses, so that any repeat of a call that was accepted is a fault.
	cfg := outbox.Config{Workers: 2, Lease: time.Minute, Receipts: true}
	cfg.Task = append([]string{"attempts: 10000", "backoff: {min: 20ms, max: 200ms}"}, keys...)
	oldCfg, currentCfg := cfg, cfg
	oldCfg.Name, oldCfg.Released, currentCfg.Name = old, true, current
	o.Add(1, "dead")
	workers := []*outbox.Worker{o.Start(oldCfg).Ready(), o.Start(currentCfg).Ready()}

	// Which process gets a row first is chance, so rows keep coming until each has taken one over from the other.
	tookOver := map[string]bool{}
	for round := 0; len(tookOver) < 2; round++ {
		if round == 50 {
			t.Fatalf("after %d rounds only these have retried a row of the other: %v", round, tookOver)
		}
		for _, body := range []string{"not for " + old, "not for " + current, "a", "b"} {
			o.Add(4, body)
		}
		o.WaitPending(1)
		for _, calls := range o.Receiver.ByKey() {
			if len(calls) > 1 {
				tookOver[outbox.Sender(calls[len(calls)-1])] = true
			}
		}
	}
	stopAll(workers)

	o.Audit()
	o.AuditReceipts()
	for key, calls := range o.Receiver.ByKey() {
		for i, call := range calls[:len(calls)-1] {
			if call.Status != http.StatusServiceUnavailable || calls[i+1].Start.Before(call.End) {
				t.Errorf("row %s was sent again after, or during, a call that got status %d", key, call.Status)
			}
		}
	}
	if byOld, byCurrent := o.DeadItemsUnder(oldCfg), o.DeadItemsUnder(currentCfg); len(byOld) != 1 || !slices.Equal(byOld, byCurrent) {
		t.Errorf("want the same dead row from both, got %+v and %+v", byOld, byCurrent)
	}
}
