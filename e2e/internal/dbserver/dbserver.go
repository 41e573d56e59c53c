//go:build unix

// Package dbserver runs private PostgreSQL, MariaDB and PgBouncer servers on
// loopback, for tests that stop a server or change how it is set up.
package dbserver

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// Server is a database server that lasts until its test ends. It does not sync
// to disk, so its commits survive its own crash but not the machine's.
type Server struct {
	// DB is an empty database, opened as the server's superuser.
	DB *testenv.DB

	t           testing.TB
	url         *url.URL
	primary     *Server // of a standby
	dir         string
	owner       *syscall.Credential
	argv        []string
	stop, crash syscall.Signal
	running     *process.Process
}

// New starts a server of the given kind, Postgres or MySQL, with any further flags.
func New(t testing.TB, kind testenv.Kind, flags ...string) *Server {
	t.Helper()
	s := newServer(t)
	if kind == testenv.Postgres {
		s.run(PostgresProgram(t, "initdb"), "-D", filepath.Join(s.dir, "data"), "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
		// Tests connect as the superuser without a password; anyone else needs one.
		s.write("data/pg_hba.conf", "host all,replication postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n")
		s.configurePostgres()
	} else {
		s.installMariaDB()
	}
	s.argv = append(s.argv, flags...)
	s.Start()
	return s
}

// configurePostgres prepares to run Postgres on the data in the server's folder.
func (s *Server) configurePostgres() {
	port := strconv.Itoa(testenv.FreePort(s.t))
	s.argv = []string{
		PostgresProgram(s.t, "postgres"), "-D", filepath.Join(s.dir, "data"), "-h", "127.0.0.1", "-p", port, "-k", s.dir,
		"-c", "fsync=off", "-c", "full_page_writes=off", "-c", "shared_buffers=64MB",
		"-c", "wal_keep_size=64MB", // for a standby that is still starting
	}
	// SIGQUIT is Postgres's own crash, which unlike SIGKILL takes the backends along.
	s.stop, s.crash = syscall.SIGINT, syscall.SIGQUIT
	s.url = &url.URL{Scheme: "postgres", User: url.User("postgres"), Host: "127.0.0.1:" + port, Path: "/postgres", RawQuery: "sslmode=disable"}
	s.DB = testenv.Connect(s.t, testenv.Postgres, s.url)
}

func (s *Server) installMariaDB() {
	options := []string{
		"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"), "--tmpdir=" + s.dir, "--skip-name-resolve",
		"--innodb-log-file-size=32M", "--innodb-flush-log-at-trx-commit=2", "--innodb-flush-method=fsync",
	}
	s.run(slices.Concat([]string{testenv.Program(s.t, "mariadb-install-db")}, options,
		[]string{"--auth-root-authentication-method=normal", "--skip-test-db"})...)
	port := strconv.Itoa(testenv.FreePort(s.t))
	s.argv = slices.Concat([]string{testenv.Program(s.t, "mariadbd")}, options, []string{
		"--bind-address=127.0.0.1", "--port=" + port, "--socket=" + filepath.Join(s.dir, "socket"),
		"--character-set-server=utf8mb4", "--max-connect-errors=1000000",
		"--init-file=" + s.write("init.sql", "CREATE DATABASE IF NOT EXISTS app;\n"),
	})
	s.stop, s.crash = syscall.SIGTERM, syscall.SIGKILL
	s.url = &url.URL{Scheme: "mysql", User: url.User("root"), Host: "127.0.0.1:" + port, Path: "/app"}
	s.DB = testenv.Connect(s.t, testenv.MySQL, s.url)
}

// PgBouncer starts a pooler in transaction mode in front of db, with size server
// connections, and returns the URL that reaches db through it.
func PgBouncer(t testing.TB, db *testenv.DB, size int) string {
	t.Helper()
	u, err := url.Parse(db.URL)
	if err != nil {
		t.Fatal(err)
	}
	s, port := newServer(t), testenv.FreePort(t)
	password, _ := u.User.Password()
	users := s.write("users.txt", fmt.Sprintf("%q %q\n", u.User.Username(), password))
	// Round robin, so that anything kept in a session is soon missed.
	s.argv = []string{testenv.Program(t, "pgbouncer"), s.write("pgbouncer.ini", fmt.Sprintf(`[databases]
%s = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = trust
auth_file = %s
pool_mode = transaction
default_pool_size = %d
server_round_robin = 1
client_login_timeout = 2
log_connections = 0
log_disconnections = 0
`, db.Name, u.Hostname(), u.Port(), port, users, size))}
	s.stop, s.crash = syscall.SIGINT, syscall.SIGKILL
	u.Host, u.RawQuery = fmt.Sprintf("127.0.0.1:%d", port), "sslmode=disable"
	s.DB = testenv.Connect(t, testenv.Postgres, u)
	s.Start()
	return u.String()
}

// PostgresProgram returns the path of one of PostgreSQL's programs, which Debian
// and Red Hat keep outside PATH.
func PostgresProgram(t testing.TB, name string) string {
	t.Helper()
	return testenv.Program(t, name, "/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin")
}

// Start starts a stopped server and waits until it answers.
func (s *Server) Start() {
	s.t.Helper()
	p := process.Start(s.t, s.command(s.argv))
	s.running = p
	s.t.Cleanup(func() {
		if !p.Exited() {
			p.Signal(s.crash)
			p.Wait()
		}
	})
	testenv.Eventually(s.t, s.argv[0]+" to answer", func() bool {
		if p.Exited() {
			s.t.Fatalf("%s ended while starting", s.argv[0])
		}
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		_, err := s.DB.ExecContext(ctx, "SELECT 1")
		return err == nil
	})
}

// Stop shuts the server down as an administrator would, ending its sessions.
func (s *Server) Stop() { s.end(s.stop) }

// Crash ends the server at once, so that its next start is a recovery.
func (s *Server) Crash() { s.end(s.crash) }

func (s *Server) end(sig syscall.Signal) {
	s.t.Helper()
	s.running.Signal(sig)
	s.running.Wait()
	// The test's own idle connections died with the server.
	s.DB.SetMaxIdleConns(0)
	s.DB.SetMaxIdleConns(2)
}

// newServer makes the server's folder. None of these servers runs as root, so a
// test that does hands the folder and the server to nobody.
func newServer(t testing.TB) *Server {
	t.Helper()
	dir, err := os.MkdirTemp("", "lastcall-db") // t.TempDir is closed to other users, and too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := &Server{t: t, dir: dir}
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		if err != nil {
			testenv.Missing(t, "a database server cannot run as root: %v", err)
		}
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		s.own(dir)
	}
	return s
}

func (s *Server) own(path string) {
	if s.owner == nil {
		return
	}
	if err := os.Chown(path, int(s.owner.Uid), int(s.owner.Gid)); err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) write(name, text string) (path string) {
	path = filepath.Join(s.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	s.own(path)
	return path
}

func (s *Server) command(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

func (s *Server) run(argv ...string) {
	s.t.Helper()
	process.Start(s.t, s.command(argv)).WantExit(0)
}
