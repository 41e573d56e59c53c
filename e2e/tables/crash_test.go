//go:build unix

package tables

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestALongHandlerRunsOnceAndAPeerResumesItAfterAKill(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		gate := make(outbox.Gate)
		o := outbox.New(t, db, answerPast(gate))
		o.Add(1, "hello")
		cfg := outbox.Config{Lease: lease, Task: []string{"timeout: 5m"}}
		holder := o.Start(cfg)
		o.Receiver.Wait(1)
		peer := o.Start(cfg).Ready()
		time.Sleep(10 * lease)
		if all := o.Receiver.All(); len(all) != 1 || !all[0].End.IsZero() {
			t.Fatalf("after ten leases there are %d deliveries, want only the first, still running", len(all))
		}

		holder.Kill()
		killed := time.Now()
		outbox.AtMost(t, "the peer's takeover", o.Receiver.Wait(2).Start.Sub(killed), lease+poll)
		gate.Open()
		o.WaitPending(0)
		peer.Stop()
		if repeats := o.Audit(); repeats != 1 {
			t.Errorf("%d repeats, want 1", repeats)
		}
	})
}

// A soak runs this by itself, and holds it to the bound with no slack.
func TestSoakAKilledRowRunsAgainWithinElevenSecondsByDefault(t *testing.T) {
	bound := 11 * time.Second
	if !testenv.Soak() {
		t.Parallel()
		bound += outbox.Slack
	}
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		o := outbox.New(t, db, answerAfter(time.Minute))
		o.Add(1, "hello")
		w := o.Start(outbox.Config{})
		o.Receiver.Wait(1) // the worst moment, since the lease is whole
		w.Kill()
		killed := time.Now()
		o.Start(outbox.Config{})
		took := o.Receiver.Wait(2).Start.Sub(killed)
		if took > bound {
			t.Errorf("want at most %v", bound)
		}
		t.Logf("running again after %v", took.Round(time.Millisecond))
		o.Audit()
	})
}

// killUntilDead kills each process that delivers the row, until one ends by itself.
func killUntilDead(t *testing.T, o *outbox.Outbox, cfg outbox.Config, key string) {
	for crashes := 0; ; crashes++ {
		if crashes > 8 {
			t.Fatalf("row %s is not dead after %d crashes", key, crashes)
		}
		w := o.Start(cfg, "--until-empty")
		testenv.Eventually(t, "row "+key+" or the end", func() bool { return w.Exited() || len(o.Receiver.Of(key)) > crashes })
		if w.Exited() {
			w.WantExit(1) // a job that left a dead row
			return
		}
		w.Kill()
	}
}

func TestARowThatKillsItsProcessDiesAlone(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		o := outbox.New(t, db, func(d receiver.Delivery) int {
			if d.Key == "13" {
				<-d.Gone
			}
			d.Hold(100 * time.Millisecond) // so that its neighbours are in flight with it
			return http.StatusOK
		})
		o.Add(40, "hello")
		killUntilDead(t, o, outbox.Config{Workers: 8, Lease: lease}, "13")
		if dead := o.Dead(); !slices.Equal(dead, []string{"13"}) || o.Pending() != 1 {
			t.Errorf("dead rows are %q and %d are unmarked, want only row 13", dead, o.Pending())
		}
		o.Audit()
	})
}

func TestUnrelatedKillsDoNotSlowTheRowsTheyHit(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		const rows, workers, handling = 1600, 32, 100 * time.Millisecond
		o := outbox.New(t, db, answerAfter(handling))
		o.Add(rows, "hello")
		cfg := outbox.Config{Workers: workers, Lease: lease}
		for range 5 {
			delivered := o.Receiver.Len()
			w := o.Start(cfg)
			o.Receiver.Wait(delivered + 5*workers)
			w.Kill()
		}
		o.Start(cfg, "--until-empty").WantExit(0)
		o.WaitPending(0)
		repeats := o.Audit()
		alone, pause := solitude(o.Receiver.All())
		t.Logf("%d repeats; %d deliveries ran alone", repeats, alone)
		if alone > repeats/4 {
			t.Error("the rows were replayed one at a time")
		}
		outbox.AtMost(t, "the longest pause", pause, lease+poll)
	})
}

// solitude counts the deliveries in a ledger that overlap no other, and finds the longest time with none running.
func solitude(ledger []receiver.Delivery) (alone int, pause time.Duration) {
	busyUntil := ledger[0].Start
	for i, d := range ledger {
		pause = max(pause, d.Start.Sub(busyUntil))
		if !d.Start.Before(busyUntil) && (i+1 == len(ledger) || ledger[i+1].Start.After(d.End)) {
			alone++
		}
		if d.End.After(busyUntil) {
			busyUntil = d.End
		}
	}
	return alone, pause
}

func TestSoakKillsLoseNothingAndWriteOnce(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) { killRepeatedly(t, db, db.URL) })
}

func TestSoakKillsThroughPgBouncer(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	killRepeatedly(t, db, dbserver.PgBouncer(t, db, 4))
}

func killRepeatedly(t *testing.T, db *testenv.DB, url string) {
	chance := outbox.Rand(t)
	o := outbox.New(t, db, func(d receiver.Delivery) int {
		d.Hold(rand.N(10 * time.Millisecond))
		return http.StatusOK
	})
	cfg := outbox.Config{URL: url, Workers: 8, Lease: lease, Receipts: true}
	rounds := testenv.Rounds(6, 100)
	for range rounds {
		o.Add(max(testenv.Rounds(300, 1000)-o.Pending(), 50), "hello")
		delivered := o.Receiver.Len()
		w := o.Start(cfg)
		o.Receiver.Wait(delivered + 1)
		time.Sleep(time.Duration(chance.Int64N(int64(300 * time.Millisecond))))
		if w.Exited() {
			t.Fatal("the process ended by itself")
		}
		w.Kill()
	}
	finishAfterKills(t, o, cfg)
	o.AuditReceipts()
	t.Logf("%d kills over %d rows, %d repeats", rounds, len(o.Marked()), o.Audit())
}

// finishAfterKills works off what the kills left. Three of them may have struck while one row
// ran alone, which nothing can tell from a row that kills its process. Such a row must be
// dead for just that reason, and complete once it is retried.
func finishAfterKills(t *testing.T, o *outbox.Outbox, cfg outbox.Config) {
	last := o.Start(cfg, "--until-empty")
	for !last.Exited() { // thousands of rows on a slow machine, so the wait is for progress
		left := o.Pending()
		time.Sleep(50 * time.Millisecond)
		testenv.Eventually(t, "progress or the end", func() bool { return last.Exited() || o.Pending() < left })
	}
	dead := o.DeadItems()
	last.WantExit(min(len(dead), 1))
	for _, row := range dead {
		if row.Error != "the process died 3 times while this row alone was running" {
			t.Errorf("row %s is dead: %s", row.Key, row.Error)
		}
	}
	if len(dead) > 0 {
		t.Logf("%d rows were taken for the cause of the kills", len(dead))
		o.RetryDead()
		o.Start(cfg, "--until-empty").WantExit(0)
	}
	if left := o.Pending(); left > 0 {
		t.Errorf("%d rows are still pending", left)
	}
}

func TestARowBlamedForUnrelatedKillsCompletesOnceRetried(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		gate := make(outbox.Gate)
		o := outbox.New(t, db, func(d receiver.Delivery) int { gate.Pass(d); return http.StatusOK })
		o.Add(1, "hello")
		cfg := outbox.Config{Workers: 1, Lease: lease, Receipts: true}
		killUntilDead(t, o, cfg, "1")
		gate.Open()
		finishAfterKills(t, o, cfg)
		o.AuditReceipts()
		o.Audit()
	})
}
