//go:build unix

package tables

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// Each task here allows one attempt and runs until it is empty, so an attempt that is spent shows in the exit code.

func wantInLog(t *testing.T, p *process.Process, pattern string) {
	t.Helper()
	_, log, _ := strings.Cut(p.Output(), "\n") // the first line has the config's path, and so the test's name
	if !regexp.MustCompile("(?i)" + pattern).MatchString(log) {
		t.Errorf("the log does not name the cause: want %s", pattern)
	}
}

func TestMoreTasksThanTheServerHasConnectionsForAllGetDone(t *testing.T) {
	t.Parallel()
	const tasks, rows = 20, 20
	db := dbserver.New(t, testenv.Postgres, "-c", "max_connections=20").DB
	var config strings.Builder
	fmt.Fprintf(&config, "database: %q\ntasks:\n", db.URL)
	db.MustExec("CREATE TABLE receipts (task INTEGER, id INTEGER)")
	for i := range tasks {
		db.MustExec(fmt.Sprintf("CREATE TABLE notes%d (id INTEGER PRIMARY KEY, pushed INTEGER DEFAULT 0)", i))
		db.MustExec(fmt.Sprintf("INSERT INTO notes%d (id) SELECT generate_series(1, %d)", i, rows))
		fmt.Fprintf(&config, `  push%d: {table: notes%[1]d, pending: pushed = 0, done: pushed = 1, workers: 8, attempts: 1,
    sql: ["SELECT pg_sleep(0.05)", "INSERT INTO receipts VALUES (%[1]d, :id)"]}
`, i)
	}
	process.StartLastcall(t, "run", process.WriteFile(t, "lastcall.yaml", config.String()), "--until-empty").WantExit(0)
	if n, distinct := db.Int("SELECT count(*) FROM receipts"), db.Int("SELECT count(DISTINCT (task, id)) FROM receipts"); n != tasks*rows || distinct != n {
		t.Errorf("%d receipts for %d rows, want %d of each", n, distinct, tasks*rows)
	}
}

func TestWaitingForThePoolIsNoFailure(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	db.MustExec("CREATE TABLE notes (id INTEGER PRIMARY KEY, pushed INTEGER DEFAULT 0)")
	db.MustExec("INSERT INTO notes (id) SELECT generate_series(1, 5)")
	config := fmt.Sprintf(`database: %q
tasks:
  push: {table: notes, pending: pushed = 0, done: pushed = 1, workers: 8, attempts: 1, sql: ["SELECT pg_sleep(12)"]}
`, withParameter(t, db.URL, "connection_limit", "4"))
	p := process.StartLastcall(t, "run", process.WriteFile(t, "lastcall.yaml", config), "--until-empty")
	p.WantExit(0)
	if left := db.Int("SELECT count(*) FROM notes WHERE pushed = 0"); left > 0 {
		t.Errorf("%d rows are left", left)
	}
	wantInLog(t, p, "pool|connection_limit")
	if blame := regexp.MustCompile(`(?i)connection[a-z ]* lost`).FindString(p.Output()); blame != "" {
		t.Errorf("the log says %q", blame)
	}
}

func TestRunningOutOfFileDescriptorsCostsNoAttempt(t *testing.T) {
	t.Parallel()
	o := outbox.New(t, testenv.NewDB(t, testenv.Postgres), answerAfter(200*time.Millisecond))
	o.Add(400, "hello")
	file := o.File(outbox.Config{Workers: 200, Task: []string{"attempts: 1"}})
	p := process.Start(t, exec.Command("sh", "-c", `ulimit -n 64 && exec "$0" run "$1" --until-empty`, process.Lastcall(t), file))
	p.WantExit(0)
	if left := o.Pending(); left > 0 {
		t.Errorf("%d rows are left", left)
	}
	o.Audit()
	wantInLog(t, p, "open files|file descriptors")
}
