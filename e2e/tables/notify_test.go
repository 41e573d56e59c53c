//go:build unix

package tables

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestNotifyAsksForItsTriggerAndPollsThroughPgBouncer(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	o := outbox.New(t, db, answerAfter(0))
	direct := outbox.Config{Task: []string{"notify: true"}}
	pooled := outbox.Config{Task: direct.Task, URL: dbserver.PgBouncer(t, db, 3)}
	run := func(verb string, c outbox.Config) string {
		t.Helper()
		out, code := process.Run(t, exec.Command(process.Lastcall(t), verb, o.File(c)))
		if code != 0 {
			t.Fatalf("%s: exit code %d\n%s", verb, code, out)
		}
		return out
	}
	locks := func() int {
		return db.Int("SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database WHERE locktype = 'advisory' AND datname = current_database()")
	}

	if out := run("check", direct); !strings.Contains(out, "notify needs a trigger") {
		t.Errorf("without the trigger, check says:\n%s", out)
	}
	w := o.Start(direct).Ready()
	w.WaitOutput("notify needs a trigger")
	testenv.Eventually(t, "the task to sleep", func() bool { return locks() == 1 })
	o.Add(1, "polled")
	o.WaitPending(0)
	w.Stop()
	if db.Int("SELECT count(*) FROM pg_trigger") > 0 {
		t.Fatal("lastcall installed a trigger")
	}

	db.MustExec(run("ddl", direct))
	if out := run("check", direct); strings.Contains(out, "notify") {
		t.Errorf("with the trigger, check says:\n%s", out)
	}
	if out := run("check", pooled); !strings.Contains(out, "PgBouncer") {
		t.Errorf("through PgBouncer, check says:\n%s", out)
	}
	w = o.Start(pooled).Ready()
	w.WaitOutput("PgBouncer")
	time.Sleep(50 * time.Millisecond)
	if locks() > 0 {
		t.Error("a lock was left in one of the pooler's sessions")
	}
	o.Add(1, "pooled")
	o.WaitPending(0)
	w.Stop()
	o.AuditOnce()
}

func TestNotifyIsRefusedWhereItCannotWork(t *testing.T) {
	t.Parallel()
	o := outbox.New(t, testenv.NewDB(t, testenv.SQLite), answerAfter(0))
	out, code := process.Run(t, exec.Command(process.Lastcall(t), "check", o.File(outbox.Config{Task: []string{"notify: true"}})))
	if code != 2 || !strings.Contains(out, "lastcall.yaml:5: tasks.push.notify: only PostgreSQL") {
		t.Errorf("exit code %d:\n%s", code, out)
	}
}
