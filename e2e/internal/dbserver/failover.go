//go:build unix

package dbserver

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// Account returns the database as an application sees it, through an account that
// [Server.SetReadOnly] binds. MariaDB lets its superuser write regardless.
func (s *Server) Account() *testenv.DB {
	s.t.Helper()
	if s.DB.Kind == testenv.Postgres {
		return s.DB
	}
	s.DB.MustExec("CREATE USER IF NOT EXISTS app IDENTIFIED BY 'app-password'")
	s.DB.MustExec("GRANT ALL ON app.* TO app")
	u := *s.url
	u.User = url.UserPassword("app", "app-password")
	return testenv.Connect(s.t, s.DB.Kind, &u)
}

// Addr returns the server's host and port.
func (s *Server) Addr() string { return s.url.Host }

// SetReadOnly turns writes away, or lets them in again, and keeps every connection open.
// Once it has returned from turning them away, nothing more is committed.
func (s *Server) SetReadOnly(readOnly bool) {
	s.t.Helper()
	setting := "off"
	if readOnly {
		setting = "on"
	}
	if s.DB.Kind == testenv.MySQL {
		s.DB.MustExec("SET GLOBAL read_only = " + setting)
		return
	}
	s.reconfigure("default_transaction_read_only", setting)
	if !readOnly {
		return
	}
	// A transaction that began before its session saw the setting may still write.
	time.Sleep(100 * time.Millisecond)
	now := s.DB.Strings("SELECT clock_timestamp()::text")[0]
	testenv.Eventually(s.t, "the last writers to end", func() bool {
		return s.DB.Int("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND xact_start < ?::text::timestamptz", now) == 0
	})
}

// reconfigure changes a setting of a running Postgres.
func (s *Server) reconfigure(name, value string) {
	s.t.Helper()
	s.DB.MustExec("ALTER SYSTEM SET " + name + " = '" + value + "'")
	s.DB.MustExec("SELECT pg_reload_conf()")
	testenv.Eventually(s.t, name+" to change", func() bool { return s.DB.Strings("SHOW " + name)[0] == value })
}

// Standby starts a read-only server that [Server.Promote] can put in this one's place.
// For Postgres it is a streaming replica. For MariaDB it stays empty until it is promoted.
func (s *Server) Standby() *Server {
	s.t.Helper()
	if s.DB.Kind == testenv.MySQL {
		standby := New(s.t, testenv.MySQL)
		standby.primary = s
		standby.Account()
		standby.SetReadOnly(true)
		return standby
	}
	standby := newServer(s.t)
	standby.primary = s
	standby.run(PostgresProgram(s.t, "pg_basebackup"), "-h", "127.0.0.1", "-p", s.url.Port(), "-U", "postgres",
		"-D", filepath.Join(standby.dir, "data"), "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest")
	standby.configurePostgres()
	standby.Start()
	return standby
}

// Promote makes a standby writable, once it has all that its primary committed. The primary
// must have been made read-only. It keeps running, and keeps its connections.
func (s *Server) Promote() {
	s.t.Helper()
	if s.DB.Kind == testenv.MySQL {
		s.copyMariaDB()
		s.SetReadOnly(false)
		return
	}
	// A commit that does not wait for the log may not have been sent yet. A checkpoint sends it.
	s.primary.DB.MustExec("CHECKPOINT")
	end := s.primary.DB.Strings("SELECT pg_current_wal_flush_lsn()::text")[0]
	testenv.Eventually(s.t, "the standby to catch up", func() bool {
		return s.DB.Int("SELECT (pg_last_wal_replay_lsn() >= ?::text::pg_lsn)::int", end) == 1
	})
	if s.DB.Int("SELECT pg_promote()::int") != 1 {
		s.t.Fatal("the standby was not promoted")
	}
}

func (s *Server) copyMariaDB() {
	s.t.Helper()
	client := func(program string, to *Server, args ...string) *exec.Cmd {
		login := []string{"--no-defaults", "--host=127.0.0.1", "--port=" + to.url.Port(), "--user=root"}
		return exec.Command(testenv.Program(s.t, program), append(login, args...)...)
	}
	var dump strings.Builder
	save := client("mariadb-dump", s.primary, "--single-transaction", "app")
	save.Stdout = &dump
	process.Start(s.t, save).WantExit(0)
	load := client("mariadb", s, "app")
	load.Stdin = strings.NewReader(dump.String())
	process.Start(s.t, load).WantExit(0)
}

// Discard ends the server and frees its disk space before the test is over.
func (s *Server) Discard() {
	s.t.Helper()
	s.Crash()
	_ = os.RemoveAll(s.dir) // the test's end tries again
}
