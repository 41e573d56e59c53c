//go:build unix

package tables

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// freeze stops p, on SQLite at a moment when it does not hold the write lock: frozen
// in the middle of a renewal, it would keep every peer out until it woke.
func freeze(t *testing.T, p *process.Process, db *testenv.DB) {
	t.Helper()
	tx, err := db.Begin()
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Rollback()
	if db.Kind == testenv.SQLite {
		if _, err := tx.Exec("DELETE FROM receipts WHERE note_id < 0"); err != nil {
			t.Fatal(err)
		}
	}
	p.Signal(syscall.SIGSTOP)
	time.Sleep(50 * time.Millisecond) // for the signal to reach every thread
}

// deafHandler reports success even after its lease has cancelled it, so that only
// the database's check of the token stands between it and the mark.
func deafHandler() {
	p := outbox.OpenProgram()
	p.Main(0, lease, task.Config[outbox.Note]{
		Handle: func(ctx context.Context, it task.Item[outbox.Note]) error {
			return p.Send(context.WithoutCancel(ctx), it)
		},
	})
}

func TestAProcessFrozenPastItsLeaseCannotCommit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lateStatus int  // what the frozen process finds when it wakes
		peerBusy   bool // whether the peer is still handling the row then
		deaf       bool
	}{
		"peer finished":              {http.StatusOK, false, false},
		"peer running":               {http.StatusOK, true, false},
		"deaf handler, peer running": {http.StatusOK, true, true},
		"late error, peer running":   {http.StatusUnprocessableEntity, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
				gates := map[string]outbox.Gate{"program": make(outbox.Gate), "peer": make(outbox.Gate)}
				o := outbox.New(t, db, func(d receiver.Delivery) int {
					gates[outbox.Sender(d)].Pass(d)
					if outbox.Sender(d) == "program" {
						return c.lateStatus
					}
					return http.StatusOK
				})
				o.Add(1, "hello")
				var frozen *process.Process
				if c.deaf {
					frozen = o.StartProgram("deaf handler")
				} else {
					frozen = o.Start(outbox.Config{Name: "program", Lease: lease, Receipts: true}).Process
				}
				o.Receiver.Wait(1)
				freeze(t, frozen, db)
				gates["program"].Open()
				peer := o.Start(outbox.Config{Name: "peer", Lease: lease, Receipts: true})
				o.Receiver.Wait(2)
				if !c.peerBusy {
					gates["peer"].Open()
					o.WaitPending(0)
				}

				frozen.Signal(syscall.SIGCONT)
				time.Sleep(lease / 2)
				frozen.Signal(syscall.SIGTERM)
				frozen.WantExit(0) // by its exit it has done all it will with the late answer
				if c.peerBusy {
					if o.Pending() != 1 || len(o.Dead()) != 0 {
						t.Error("the frozen process settled a row that its peer holds")
					}
					gates["peer"].Open()
					o.WaitPending(0)
				}
				peer.Stop()
				o.AuditReceipts()
				if repeats := o.Audit(); repeats != 1 {
					t.Errorf("%d repeats, want 1", repeats)
				}
			})
		})
	}
}

func TestAFailureThatArrivesDuringAFreezeCostsNoAttempt(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		const rows = 16
		gate := make(outbox.Gate)
		var awake atomic.Bool
		o := outbox.New(t, db, func(d receiver.Delivery) int {
			if awake.Load() {
				return http.StatusOK
			}
			gate.Pass(d)
			return http.StatusInternalServerError
		})
		o.Add(rows, "hello")
		worker := o.Start(outbox.Config{Workers: rows, Lease: lease, Task: []string{"attempts: 1"}})
		o.Receiver.Wait(rows)
		freeze(t, worker.Process, db)
		gate.Open()
		time.Sleep(2 * lease)
		awake.Store(true)
		worker.Signal(syscall.SIGCONT)
		testenv.Eventually(t, "every row to be done or dead", func() bool { return o.Pending() == len(o.Dead()) })
		worker.Stop()
		if dead := o.Dead(); len(dead) > 0 {
			t.Errorf("rows %v died of an answer that came after their lease", dead)
		}
	})
}

func sendInTransaction() {
	p := outbox.OpenProgram()
	p.Main(0, lease, task.Config[outbox.Note]{
		Handle: sqltable.InTx(func(ctx context.Context, tx *sql.Tx, it task.Item[outbox.Note]) error {
			if _, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO receipts VALUES (%d)", it.Value.ID)); err != nil {
				return err
			}
			return p.Send(ctx, it)
		}),
	})
}

func TestAProcessFrozenInsideItsTransactionWritesOnce(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		gate := make(outbox.Gate)
		o := outbox.New(t, db, answerPast(gate))
		o.Add(1, "hello")
		frozen := o.StartProgram("send in a transaction")
		o.Receiver.Wait(1)
		peer := o.Start(outbox.Config{Lease: lease, Receipts: true})
		if db.Kind != testenv.SQLite { // there the open transaction holds the one write lock
			peer.Ready()
		}
		frozen.Signal(syscall.SIGSTOP)
		gate.Open()
		time.Sleep(2 * lease)
		switch db.Kind {
		case testenv.Postgres: // the server ends the idle transaction, so even that row goes on
			o.Add(10, "meanwhile")
			o.WaitPending(0)
		case testenv.MySQL:
			o.Add(10, "meanwhile")
			o.WaitPending(1)
		}

		frozen.Signal(syscall.SIGCONT)
		o.WaitPending(0)
		peer.Ready().Stop()
		frozen.Signal(syscall.SIGTERM)
		frozen.WantExit(0)
		o.AuditReceipts()
		o.Audit()
	})
}

func TestALongSQLiteWriteLockDelaysTheMarkButRepeatsNothing(t *testing.T) {
	t.Parallel()
	gate := make(outbox.Gate)
	o := outbox.New(t, testenv.NewDB(t, testenv.SQLite), answerPast(gate))
	o.Add(4, "hello")
	workers := startAll(o, outbox.Config{Workers: 2, Lease: lease, Task: []string{"attempts: 1"}}, "a", "b")
	o.Receiver.Wait(2)

	tx, err := o.DB.Begin()
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Rollback()
	if _, err := tx.Exec("INSERT INTO notes (body) VALUES ('from the long transaction')"); err != nil {
		t.Fatal(err)
	}
	gate.Open()
	time.Sleep(4 * lease) // past the busy timeout too
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
	o.WaitPending(0)
	stopAll(workers)
	o.AuditOnce()
}

const smallPoolHandlers = 16

func smallPool() {
	p := outbox.OpenProgram()
	p.DB.SetMaxOpenConns(4)
	p.Main(0, lease, task.Config[outbox.Note]{
		Workers: smallPoolHandlers,
		Timeout: 5 * time.Minute,
		Handle: func(ctx context.Context, it task.Item[outbox.Note]) error {
			fmt.Println("handling", it.Key)
			conn, err := p.DB.Conn(ctx)
			if err != nil {
				return err
			}
			defer conn.Close()
			return p.Send(ctx, it)
		},
	})
}

func TestSoakHandlersThatHogThePoolLoseNoLease(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		var hogs atomic.Int64
		o := outbox.New(t, db, func(d receiver.Delivery) int {
			if hogs.Add(1) <= int64(testenv.Rounds(4, smallPoolHandlers)) {
				d.Hold(3 * lease)
			}
			return http.StatusOK
		})
		o.Add(smallPoolHandlers, "hello")
		p := o.StartProgram("small pool")
		testenv.Eventually(t, "every handler to begin", func() bool { return strings.Count(p.Output(), "handling") >= smallPoolHandlers })
		thief := o.Start(outbox.Config{Name: "thief", Lease: lease})
		o.WaitPending(0)
		thief.Stop()
		p.Signal(syscall.SIGTERM)
		p.WantExit(0)
		o.AuditOnce()
		for _, d := range o.Receiver.All() {
			if outbox.Sender(d) == "thief" {
				t.Errorf("the lease of row %s lapsed", d.Key)
			}
		}
	})
}

// inZone returns a config whose process and database sessions are hours east of UTC.
func inZone(t *testing.T, db *testenv.DB, hours int) outbox.Config {
	zone := fmt.Sprintf("Etc/GMT%+d", -hours) // the sign of these names is reversed
	cfg := outbox.Config{Name: strconv.Itoa(hours), Lease: lease, Env: []string{"TZ=" + zone}}
	if db.Kind == testenv.SQLite {
		return cfg
	}
	u, err := url.Parse(db.URL)
	if err != nil {
		t.Fatal(err)
	}
	query := u.Query()
	if db.Kind == testenv.Postgres {
		query.Set("timezone", zone)
	} else {
		query.Set("time_zone", fmt.Sprintf("'%+03d:00'", hours))
	}
	u.RawQuery = query.Encode()
	cfg.URL = u.String()
	return cfg
}

func TestTimeZonesMoveNeitherLeasesNorRetries(t *testing.T) {
	t.Parallel()
	for name, hours := range map[string]int{"east to west": 12, "west to east": -12} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
				const backoff = 4 * time.Second
				first, second := inZone(t, db, hours), inZone(t, db, -hours)
				first.Task = []string{fmt.Sprintf("backoff: {min: %v, max: %[1]v}", backoff)}
				gate := make(outbox.Gate)
				o := outbox.New(t, db, func(d receiver.Delivery) int {
					if outbox.Sender(d) == first.Name {
						gate.Pass(d)
						return http.StatusInternalServerError
					}
					return http.StatusOK
				})
				o.Add(1, "hello")
				w := o.Start(first)
				o.Receiver.Wait(1)
				peer := o.Start(second).Ready()
				time.Sleep(lease)
				if o.Receiver.Len() != 1 {
					t.Fatal("the lease was stolen")
				}

				w.Signal(syscall.SIGTERM) // so that the retry falls to the other zone
				failed := time.Now()
				gate.Open()
				w.WantExit(0)
				waited := o.Receiver.Wait(2).Start.Sub(failed)
				if waited < backoff {
					t.Errorf("the retry came after %v, with a backoff of %v", waited, backoff)
				}
				outbox.AtMost(t, "the retry", waited, backoff+poll)
				o.WaitPending(0)
				peer.Stop()
				o.Audit()
			})
		})
	}
}
