//go:build unix

package tables

import (
	"database/sql"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

func TestLockedRowsHoldUpNoOthersAndThenShowAsAStall(t *testing.T) {
	t.Parallel()
	const rows, locked = 1000, 10
	for name, c := range map[string]struct {
		cfg          outbox.Config
		lockedAnswer int
	}{
		"sql":    {outbox.Config{Workers: 4, Receipts: true}, http.StatusOK},
		"failed": {outbox.Config{Workers: 4, Task: []string{"attempts: 1", "failed: pushed = 2"}}, http.StatusUnprocessableEntity},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
				o := outbox.New(t, db, func(d receiver.Delivery) int {
					if id, _ := strconv.Atoi(d.Key); id <= locked {
						return c.lockedAnswer
					}
					return http.StatusOK
				})
				o.Add(rows, "hello")
				holder, err := db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
				if err != nil {
					t.Fatal(err)
				}
				defer holder.Rollback()
				for id := 1; id <= locked; id++ {
					if _, err := holder.Exec(db.Bind("SELECT id FROM notes WHERE id = ? FOR UPDATE"), id); err != nil {
						t.Fatal(err)
					}
				}

				cfg := c.cfg
				m := newMonitor(t, &cfg)
				w := o.Start(cfg).Ready()
				began := time.Now()
				o.WaitPending(locked)
				outbox.AtMost(t, "the free rows", time.Since(began), 40*time.Second) // behind locks they would take a minute, or for ever
				m.waitStall(task.StallLock, "lock")

				if err := holder.Rollback(); err != nil {
					t.Fatal(err)
				}
				m.waitRecovery(o)
				w.Stop()
				if cfg.Receipts {
					o.AuditReceipts()
					o.AuditOnce()
					return
				}
				o.AuditOnce()
				if failed := db.Int("SELECT count(*) FROM notes WHERE pushed = 2"); failed != locked {
					t.Errorf("%d rows are marked as failed, want %d", failed, locked)
				}
			}, servers...)
		})
	}
}
