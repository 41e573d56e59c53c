//go:build unix

package command

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// manyTasks gives each of n tasks a table with one row, and returns their config.
func manyTasks(t *testing.T, db *testenv.DB, databaseURL string, n int) string {
	config, hook := fmt.Sprintf("database: %q\ntasks:\n", databaseURL), serve(t, accept)
	for i := range n {
		db.MustExec(fmt.Sprintf("CREATE TABLE t%d (id integer PRIMARY KEY)", i))
		db.MustExec(fmt.Sprintf("INSERT INTO t%d VALUES (1)", i))
		config += fmt.Sprintf("  t%d: {table: t%[1]d, delete: true, webhook: {url: %q}}\n", i, hook)
	}
	return config
}

// limitedAccount returns the URL of an account that may hold only so many connections to db.
func limitedAccount(t *testing.T, db *testenv.DB, connections int) string {
	name := testenv.Name()
	if db.Kind == testenv.Postgres {
		db.MustExec(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD 'pw' CONNECTION LIMIT %d", name, connections))
		db.MustExec("GRANT ALL ON SCHEMA public TO " + name)
		db.MustExec("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO " + name)
		t.Cleanup(func() { db.MustExec(fmt.Sprintf("DROP OWNED BY %s; DROP ROLE %[1]s", name)) })
	} else {
		db.MustExec(fmt.Sprintf("CREATE USER %s@'127.0.0.1' IDENTIFIED BY 'pw' WITH MAX_USER_CONNECTIONS %d", name, connections))
		db.MustExec(fmt.Sprintf("GRANT ALL ON %s.* TO %s@'127.0.0.1'", db.Name, name))
		t.Cleanup(func() { db.MustExec(fmt.Sprintf("DROP USER %s@'127.0.0.1'", name)) })
	}
	u, _ := url.Parse(db.URL)
	u.User = url.UserPassword(name, "pw")
	return u.String()
}

func TestTasksShareTheFewConnectionsThatTheServerAllows(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		p := run(t, manyTasks(t, db, limitedAccount(t, db, 10), 20), "--until-empty")
		p.WantExit(0)
		if !strings.Contains(p.Output(), "has only 10 connections free") || db.Int("SELECT count(*) FROM t19") != 0 {
			t.Error("the log does not name the shortage, or a row is left")
		}
	}, testenv.Postgres, testenv.MySQL)
}

func TestAConnectionThatTheServerClosedFirstDoesNotFailTheStop(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.MySQL)
	db.SetMaxOpenConns(1)
	// So long an interval keeps the tasks from polling, and the freeze keeps their background work off the connections too.
	p := run(t, strings.ReplaceAll(manyTasks(t, db, db.URL+"?wait_timeout=1", 8), "delete: true", "delete: true, poll_interval: 1h"))
	p.WaitOutput("ready")
	testenv.Eventually(t, "the rows to be done", func() bool {
		return db.Int("SELECT (SELECT count(*) FROM t0) + (SELECT count(*) FROM t7)") == 0
	})
	// A connection that is frozen while it opens, or in a transaction, has a longer wait_timeout. The process must then get further first.
	testenv.Eventually(t, "the server to close the idle connections", func() bool {
		p.Signal(syscall.SIGCONT)
		time.Sleep(200 * time.Millisecond)
		p.Signal(syscall.SIGSTOP)
		time.Sleep(2 * time.Second)
		return db.Int("SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()") <= 2
	})
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	p.WantExit(0)
}

func TestASetupScriptIsBlamedOnlyForItsOwnFaults(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	for script, code := range map[string]int{
		"SELECT 1 FROM absent":                              2,
		"SELECT pg_terminate_backend(pg_backend_pid())":     1,
		"SET TRANSACTION READ ONLY; CREATE TABLE t (a int)": 1,
	} {
		p := run(t, fmt.Sprintf("database: %q\nsetup: %q\n", db.URL, process.WriteFile(t, "schema.sql", script)))
		if got := p.Wait(); got != code {
			t.Errorf("%s gave exit code %d, want %d", script, got, code)
		}
	}
}

func TestANATSServerThatTurnsUsAwayIsNoFaultOfTheConfig(t *testing.T) {
	t.Parallel()
	for answer, code := range map[string]int{"maximum connections exceeded": 1, "Authorization Violation": 2} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		go func() {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
			fmt.Fprintf(conn, "INFO {}\r\n-ERR '%s'\r\n", answer)
			_, _ = io.Copy(io.Discard, conn)
		}()
		p := run(t, fmt.Sprintf("tasks: {a: {stream: {url: \"nats://%s\", name: A}, command: [cat]}}", listener.Addr()))
		if got := p.Wait(); got != code {
			t.Errorf("%q gave exit code %d, want %d", answer, got, code)
		}
	}
}

func TestJetStreamThatDoesNotAnswerYetIsNoFaultOfTheConfig(t *testing.T) {
	t.Parallel()
	port := strconv.Itoa(testenv.FreePort(t))
	process.Start(t, exec.Command(testenv.Program(t, "nats-server"), "-a", "127.0.0.1", "-p", port)).WaitOutput("Server is ready")
	p := run(t, fmt.Sprintf("tasks: {a: {stream: {url: \"nats://127.0.0.1:%s\", name: A}, command: [cat]}}", port))
	p.WaitOutput("start nats-server with -js")
	if p.Wait() != 1 {
		t.Errorf("exit code %d, want 1", p.Wait())
	}
}
