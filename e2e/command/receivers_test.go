//go:build unix

package command

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// notesTask returns a config for the table notes. Its rows would be dead after a third of a second of failures.
func notesTask(db *testenv.DB, keys string) string {
	return fmt.Sprintf(`database: %q
tasks:
  push: {table: notes, pending: pushed = 0, done: pushed = 1, workers: 8, attempts: 3, backoff: {min: 100ms, max: 200ms}, %s}
`, db.URL, keys)
}

// An outage is a receiver that fails in one way until it is mended.
type outage struct {
	address string
	// fail answers while the outage lasts. If it is nil, nothing listens.
	fail   http.HandlerFunc
	failed atomic.Int64
	mended atomic.Bool
}

func (o *outage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	if !o.mended.Load() {
		o.failed.Add(1)
		o.fail(w, r)
	} else if r.URL.Path == "/token" {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"t"}`)
	}
}

func (o *outage) listen(t *testing.T) {
	listener, err := net.Listen("tcp", o.address)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: o}
	go server.Serve(listener)
	t.Cleanup(func() { server.Close() })
}

func answer(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

// stallCause returns the cause of the task's stall in GET /status, or "".
func stallCause(admin string) string {
	resp, err := http.Get("http://" + admin + "/actuator/status")
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	var status struct {
		Tasks []struct{ Stall struct{ Cause string } }
	}
	if json.NewDecoder(resp.Body).Decode(&status) != nil || len(status.Tasks) == 0 {
		return ""
	}
	return status.Tasks[0].Stall.Cause
}

func TestNoRowDiesOfAnOutage(t *testing.T) {
	t.Parallel()
	const rows = 150
	for name, tc := range map[string]struct {
		fail http.HandlerFunc
		keys string
	}{
		"off":                {},
		"503":                {fail: answer(http.StatusServiceUnavailable)},
		"401":                {fail: answer(http.StatusUnauthorized)},
		"hangs":              {fail: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		"token server fails": {answer(http.StatusInternalServerError), `, oauth2: {token_url: "http://ADDRESS/token", client_id: a}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, admin := testenv.NewDB(t, testenv.SQLite), testenv.FreeAddr(t)
			newNotes(db, rows)
			process.Lastcall(t) // Build first, so that the port is soon taken again.
			receiver := &outage{address: testenv.FreeAddr(t), fail: tc.fail}
			if tc.fail != nil {
				receiver.listen(t)
			}
			timeout := "10s" // only the receiver that hangs may run out of time, however busy the machine is
			if name == "hangs" {
				timeout = "2s"
			}
			keys := strings.ReplaceAll(`outage_grace: 1h, timeout: `+timeout+`, webhook: {url: "http://ADDRESS"`+tc.keys+"}", "ADDRESS", receiver.address)
			p := run(t, fmt.Sprintf("admin: {listen: %q}\n", admin)+notesTask(db, keys))

			// A stall shows after five seconds, which is many times what the attempts would last.
			testenv.Eventually(t, "a destination stall", func() bool { return stallCause(admin) == "destination" })
			receiver.mended.Store(true)
			if tc.fail == nil {
				receiver.listen(t)
			}
			if calls := receiver.failed.Load(); calls > rows/3 {
				t.Errorf("the receiver got %d calls while it was down", calls)
			}
			testenv.Eventually(t, "every row to be delivered", func() bool { return pending(db) == 0 })
			testenv.Eventually(t, "the stall to end", func() bool { return stallCause(admin) == "" })
			p.Signal(syscall.SIGTERM)
			p.WantExit(0)
		})
	}
}

func TestARateLimitKillsNoRowAndIsSoonRespected(t *testing.T) {
	t.Parallel()
	const perSecond = 5
	rows := testenv.Rounds(60, 150)
	for _, retryAfter := range []string{"1", "0.5"} {
		t.Run(retryAfter, func(t *testing.T) {
			t.Parallel()
			var mu sync.Mutex
			var requests int
			taken := map[int64]int{}
			hook := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				requests++
				second := time.Now().Unix()
				if taken[second] == perSecond {
					w.Header().Set("Retry-After", retryAfter)
					w.WriteHeader(http.StatusTooManyRequests)
					return
				}
				taken[second]++
			})
			db := testenv.NewDB(t, testenv.SQLite)
			newNotes(db, rows)
			run(t, notesTask(db, fmt.Sprintf("webhook: {url: %q}", hook)), "--until-empty").WantExit(0)

			mu.Lock()
			defer mu.Unlock()
			t.Logf("%d requests for %d rows, which went in %d different seconds", requests, rows, len(taken))
			if left := pending(db); left > 0 || requests > rows*400/150 {
				t.Errorf("%d rows are left after %d requests", left, requests)
			}
		})
	}
}

func TestA429InDeadKillsAtOnce(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	newNotes(db, 1)
	p := run(t, notesTask(db, fmt.Sprintf("outage_grace: 1h, webhook: {url: %q, dead: [429]}", serve(t, answer(http.StatusTooManyRequests)))), "--until-empty")
	p.WantExit(1)
	p.WaitOutput("1 dead")
}

func TestAProxyDoesNotCarryARowsURLPastTheGuard(t *testing.T) {
	t.Parallel()
	var proxied, direct atomic.Int64
	proxy := serve(t, func(http.ResponseWriter, *http.Request) { proxied.Add(1) })
	// Go never uses a proxy for localhost, but it does for this spelling.
	hook := strings.Replace(serve(t, func(http.ResponseWriter, *http.Request) { direct.Add(1) }), "127.0.0.1", "LOCALHOST", 1)
	deliver := func(keys string) *process.Process {
		db := testenv.NewDB(t, testenv.SQLite)
		newNotes(db, 1)
		cmd := exec.Command(process.Lastcall(t), "run", "--until-empty", process.WriteFile(t, "lastcall.yaml", notesTask(db, keys)))
		cmd.Env = append(os.Environ(), "HTTP_PROXY="+proxy, "NO_PROXY=", "no_proxy=")
		return process.Start(t, cmd)
	}

	deliver(fmt.Sprintf("webhook: {url: %q}", hook)).WantExit(0)
	refused := deliver(fmt.Sprintf(`select: {to: "'%s'"}, webhook: {url_from: to}`, hook))
	refused.WantExit(1)
	refused.WaitOutput("allow does not cover")
	if proxied.Load() != 1 || direct.Load() != 0 {
		t.Errorf("the proxy got %d calls and the receiver %d; want only the fixed URL's, at the proxy", proxied.Load(), direct.Load())
	}
}

func TestNoRowDiesWhileTheBrokerIsAway(t *testing.T) {
	t.Parallel()
	const rows = 20
	db, admin, store := testenv.NewDB(t, testenv.SQLite), testenv.FreeAddr(t), t.TempDir()
	newNotes(db, rows)
	db.MustExec("UPDATE notes SET pushed = 1")
	process.Lastcall(t) // Build first, so that the port is soon taken again.
	port := strconv.Itoa(testenv.FreePort(t))
	startBroker := func() *process.Process {
		broker := process.Start(t, exec.Command(testenv.Program(t, "nats-server"), "-a", "127.0.0.1", "-p", port, "-js", "-sd", store))
		broker.WaitOutput("Server is ready")
		return broker
	}
	broker := startBroker()
	conn, err := nats.Connect("127.0.0.1:" + port)
	if err != nil {
		t.Fatal(err)
	}
	js, _ := natsjs.New(conn)
	_, err = js.CreateStream(t.Context(), natsjs.StreamConfig{Name: "notes"})
	if conn.Close(); err != nil {
		t.Fatal(err)
	}

	// With one attempt, any failure that counts is a death.
	config := notesTask(db, fmt.Sprintf(`outage_grace: 1h, publish: {url: "nats://127.0.0.1:%s", subject: notes}`, port))
	p := run(t, fmt.Sprintf("admin: {listen: %q}\n", admin)+strings.Replace(config, "attempts: 3", "attempts: 1", 1))
	p.WaitOutput("ready")
	broker.Kill()
	db.MustExec("UPDATE notes SET pushed = 0")
	testenv.Eventually(t, "a destination stall", func() bool { return stallCause(admin) == "destination" })
	startBroker()
	testenv.Eventually(t, "every row to be published", func() bool { return pending(db) == 0 })
}
