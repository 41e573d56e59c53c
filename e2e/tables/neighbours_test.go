//go:build unix

package tables

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// produce inserts two notes a transaction, from several connections, until stop
// is called. An insert that fails or stalls fails the test.
func produce(t *testing.T, db *testenv.DB, producers int) (stop func() (inserted int)) {
	insert := func(conn *sql.Conn) error {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		const note = "INSERT INTO notes (body) VALUES ('hello')"
		for _, statement := range []string{"BEGIN", note, note, "COMMIT"} {
			if _, err := conn.ExecContext(ctx, statement); err != nil {
				return fmt.Errorf("%s: %w", statement, err)
			}
		}
		return nil
	}
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	counts := make([]int, producers)
	for i := range producers {
		conn, err := db.Conn(ctx)
		if err != nil {
			t.Fatal(err)
		}
		wg.Go(func() {
			defer conn.Close()
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if err := insert(conn); err != nil {
					t.Errorf("a producer failed: %v", err)
					return
				}
				counts[i] += 2
			}
		})
	}
	t.Cleanup(wg.Wait)
	return func() (inserted int) {
		cancel()
		wg.Wait()
		for _, n := range counts {
			inserted += n
		}
		return inserted
	}
}

// In a nearly empty InnoDB table, any gap lock covers the place where producers insert.
func TestProducersMeetNoDeadlockInANearlyEmptyTable(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		o := outbox.New(t, db, nil)
		consumers := startAll(o, outbox.Config{Workers: 4, Delete: true}, "a", "b", "c", "d")
		stop := produce(t, db, 8)
		o.Receiver.Wait(1000)
		inserted := stop()
		o.WaitPending(0)
		stopAll(consumers)
		o.AuditOnce()
		if o.Receiver.Len() != inserted {
			t.Errorf("%d rows were inserted and deleted, but %d delivered", inserted, o.Receiver.Len())
		}
	}, servers...)
}

func TestFiveFirstStartsAtOnce(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		o := outbox.New(t, db, nil)
		o.Add(500, "hello")
		workers := startAll(o, outbox.Config{Workers: 2}, "a", "b", "c", "d", "e")
		o.WaitPending(0)
		stopAll(workers)
		o.AuditOnce()
	})
}

// pg_dump holds a share lock on every table. Any DDL at start-up would wait for
// it, and every insert would wait behind that.
func TestRestartsDuringADumpStallNothing(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	o := outbox.New(t, db, nil)
	o.Start(outbox.Config{}).Ready().Stop()
	db.MustExec("CREATE TABLE ballast AS SELECT repeat('x', 1000) FROM generate_series(1, 1000)")

	// The dump stays open for as long as nobody reads it.
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	cmd := exec.Command(dbserver.PostgresProgram(t, "pg_dump"), db.URL)
	cmd.Stdout = w
	dump := process.Start(t, cmd)
	_ = w.Close()
	if _, err := r.Read(make([]byte, 1)); err != nil { // it writes only once it has its locks
		t.Fatal(err)
	}

	stop := produce(t, db, 1)
	for range 5 {
		delivered := o.Receiver.Len()
		worker := o.Start(outbox.Config{})
		o.Receiver.Wait(delivered + 10)
		worker.Stop()
	}
	stop()
	if dump.Exited() {
		t.Fatal("the dump ended before the restarts did")
	}
	if text, err := io.ReadAll(r); err != nil || !strings.Contains(string(text), "lastcall_") {
		t.Errorf("the dump has no side table in it (error %v)", err)
	}
	dump.WantExit(0)
	o.AuditOnce()
}
