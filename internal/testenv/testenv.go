// Package testenv gives tests the real servers and programs they run against.
//
// A test that lacks one is skipped with the reason. With CI=true it fails
// instead, so that a green CI run means that everything ran.
//
// The servers default to local ones, and these variables name others:
//
//	LASTCALL_TEST_POSTGRES  postgres://postgres@127.0.0.1:5432/postgres?sslmode=disable
//	LASTCALL_TEST_MYSQL     mysql://root@127.0.0.1:3306/
//	LASTCALL_TEST_NATS      nats://127.0.0.1:4222
package testenv

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Patience is how long a test waits for something that should happen soon. It
// is generous because it only ever runs out in a test that fails.
const Patience = 60 * time.Second

// Missing ends a test that cannot run here: a skip, or a failure with CI=true.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s (with CI=true this is a failure, not a skip)", reason)
	}
	t.Skip(reason)
}

// Program returns the path of a program, looking in PATH, then in the sbin
// folders, then in dirs, which may be glob patterns.
func Program(t testing.TB, name string, dirs ...string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, dir := range append([]string{"/usr/local/sbin", "/usr/sbin"}, dirs...) {
		if found, _ := filepath.Glob(filepath.Join(dir, name)); len(found) > 0 {
			return found[len(found)-1]
		}
	}
	Missing(t, "%s is not installed; see docs/testing.md", name)
	return ""
}

// NATS returns the URL of a NATS server with JetStream. Tests share it, so each
// takes its stream and subject names from [Name] and deletes its own streams.
func NATS(t testing.TB) string {
	t.Helper()
	u := serverURL(t, "LASTCALL_TEST_NATS", "nats://127.0.0.1:4222")
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "4222")), Patience)
	if err != nil {
		Missing(t, "no NATS server: %v; start one or set LASTCALL_TEST_NATS", err)
	}
	_ = conn.Close()
	return u.String()
}

func serverURL(t testing.TB, variable, fallback string) *url.URL {
	t.Helper()
	u, err := url.Parse(cmp.Or(os.Getenv(variable), fallback))
	if err != nil || u.Host == "" {
		t.Fatalf("%s must be a URL like %s", variable, fallback)
	}
	return u
}

// Name returns a fresh name that is valid for a database, a user or a stream.
func Name() string { return "lastcall_test_" + strings.ToLower(rand.Text()[:12]) }

// Soak reports whether LASTCALL_SOAK=1 asks for the long form of the tests.
func Soak() bool { return os.Getenv("LASTCALL_SOAK") == "1" }

// Rounds returns full during a [Soak], and quick otherwise.
func Rounds(quick, full int) int {
	if Soak() {
		return full
	}
	return quick
}

// Eventually polls cond until it holds, and fails the test after [Patience].
// what completes the sentence "waiting for …".
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	Within(t, Patience, what, cond)
}

// CountDown waits until count has fallen to goal. It is for jobs that take as long as the machine
// needs, so it fails the test only once the count has not fallen for [Patience].
func CountDown(t testing.TB, what string, goal int, count func() int) {
	t.Helper()
	for left := count(); left > goal; {
		was := left
		Eventually(t, fmt.Sprintf("%s to fall from %d to %d", what, left, goal), func() bool {
			time.Sleep(20 * time.Millisecond)
			left = count()
			return left < was
		})
	}
}

// Within is [Eventually] with its own limit.
func Within(t testing.TB, limit time.Duration, what string, cond func() bool) {
	t.Helper()
	start := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		late := time.Since(start) > limit
		if cond() {
			return
		}
		if late {
			t.Fatalf("still waiting for %s after %v", what, limit)
		}
		time.Sleep(pause)
	}
}
