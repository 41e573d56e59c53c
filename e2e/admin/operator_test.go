package admin_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

// markup is a row's key that would run if the page took it for HTML, and would break a path.
const markup = `<img src=x onerror=window.ran=1>/../?#%`

// A shop is the command at work on 60 dead rows and a schedule, behind a TLS proxy under a path prefix.
type shop struct {
	db     *testenv.DB
	hook   *receiver.Receiver
	mended atomic.Bool
	run    *process.Process
	url    string
}

func openShop(t *testing.T) *shop {
	s := &shop{db: testenv.NewDB(t, testenv.SQLite)}
	s.db.MustExec("CREATE TABLE notes (id TEXT NOT NULL PRIMARY KEY, sent INTEGER NOT NULL DEFAULT 0)")
	s.db.MustExec("INSERT INTO notes (id) VALUES (?), ('..'), ('gone-1'), ('gone-2'), ('gone-3'), ('gone-4')", markup)
	for i := range 54 {
		s.db.MustExec("INSERT INTO notes (id) VALUES (?)", fmt.Sprint("n", i))
		s.db.MustExec("INSERT INTO notes (id) VALUES (?)", fmt.Sprint("n", i, "-fine"))
	}
	s.hook = receiver.New(t, func(d receiver.Delivery) int {
		switch {
		case s.mended.Load() || strings.HasSuffix(d.Key, "-fine"):
			return http.StatusOK
		case strings.HasPrefix(d.Key, "n"):
			return http.StatusUnprocessableEntity
		}
		return http.StatusGone
	})
	address := testenv.FreeAddr(t)
	file := process.WriteFile(t, "lastcall.yaml", fmt.Sprintf(`
database: %q
admin: {listen: %q, token: open-sesame, shutdown: true, skip: true}
tasks:
  push: {table: notes, pending: sent = 0, done: sent = 1, history: 1h, webhook: {url: %[3]q, dead: [410, 422]}}
  report: {schedule: {cron: "0 3 1 1 *", timezone: Europe/Paris}, webhook: {url: %[3]q}}
`, s.db.URL, address, s.hook.URL))
	s.run = process.Start(t, exec.Command(process.Lastcall(t), "run", file))
	waitReady(t, address)

	const prefix = "/ops/shop"
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := httptest.NewUnstartedServer(http.StripPrefix(prefix, forward))
	proxy.EnableHTTP2 = true
	proxy.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // browsers drop spare connections
	proxy.StartTLS()
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	s.url = proxy.URL + prefix + "/"
	return s
}

// marked waits until n of the rows that died are marked as sent.
func (s *shop) marked(t *testing.T, n int) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint(n, " rows to be marked"), func() bool {
		return s.db.Int("SELECT sum(sent) FROM notes WHERE id NOT LIKE '%-fine'") == n
	})
}

// operate takes every action that the page offers.
func (s *shop) operate(t *testing.T, b *tab) {
	for _, step := range []func(*testing.T, *tab){s.logIn, s.findRows, s.mendRows, s.readStories, s.pause, s.stop} {
		step(t, b)
	}
}

func (*shop) logIn(_ *testing.T, b *tab) {
	const asked = `document.activeElement.id === "token"`
	b.until(asked)
	b.must(b.driver.keys("wrong\r"))
	b.until(shows("#login", "refused"), asked)
	b.want(lacks("body", "push"))
	b.must(b.driver.keys("open-sesame\r"))
	b.until(shows(".trouble", "60 rows are dead"), shows("#state.warn", "1 problem"))
	b.want(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.origin + "/ops/shop/"))`)
}

func (*shop) findRows(_ *testing.T, b *tab) {
	b.press("See the rows: push, dead rows")
	b.until(finds(".rows li", 50), finds(".groups a", 2), shows(".groups a:first-child .count", "54"))
	b.press("Next page")
	b.until(finds(".rows li", 10))
	b.enter("Search in errors", "410\r")
	b.until(finds(".rows li", 6), finds(".groups a", 1), shows(".rows", markup))
	b.want(`!window.ran && !document.querySelector("main img")`)

	// The address alone brings the view back.
	address := b.value("location.href")
	b.must(b.driver.navigate("about:blank"))
	b.must(b.driver.navigate(address))
	b.until(finds(".rows li", 6), control("Search in errors")+`.value === "410"`)
}

func (s *shop) mendRows(t *testing.T, b *tab) {
	s.mended.Store(true)
	b.press("Retry " + markup)
	b.until(shows(".rows", "Retried"), finds(".rows li", 6))
	s.marked(t, 1)
	b.press("Skip ..", "Skip")
	s.marked(t, 2)

	b.enter("Select gone-1", " ")
	b.enter("Select gone-2", " ")
	b.press("Retry selected")
	b.until(shows(".toolbar", "Retried 2 rows"))
	s.marked(t, 4)
	b.enter("Select gone-3", " ")
	b.press("Skip selected…", "Skip")
	b.until(shows(".toolbar", "Skipped 1 row"))

	b.press("Retry all matching…", "Cancel", "Skip all matching…", "Skip")
	b.until(shows(".toolbar", "Skipped 1 row"), shows("main", "No row matches"))
	s.marked(t, 6)
	for key, want := range map[string]int{markup: 2, "..": 1, "gone-1": 2, "gone-3": 1, "gone-4": 1, "n0": 1} {
		if got := len(s.hook.Of(key)); got != want {
			t.Errorf("row %s was sent %d times, want %d", key, got, want)
		}
	}

	b.press("Dead")
	b.until(finds(".rows li", 50), finds(".groups a", 1))
	b.press(b.value(`document.querySelector(".groups .mono").innerText`))
	b.until(finds(".groups a[aria-current]", 1), finds(".rows li", 50))
	b.press("Dead")
	b.until(finds(".groups a:not([aria-current])", 1))
	b.press("Retry all…")
	b.until(shows("dialog", "count: 54"))
	b.press("Retry")
	b.until(shows(".toolbar", "Retried 54 rows"), shows("#state.good", "running"))
	s.marked(t, 60)
}

func (*shop) readStories(_ *testing.T, b *tab) {
	b.enter("Key", markup+"\r")
	b.until(shows(".story", markup), shows(".story .pill", "not pending"), shows(".history li:first-child", "410"), shows(".history li:last-child", "Done"))
	b.want(`!window.ran && !document.querySelector("main img")`)
	b.enter("Key", "..\r")
	b.until(shows(".history li:last-child", "Skipped"))
	b.enter("Key", "117\r")
	b.until(shows(".story .pill", "absent"))
}

func (*shop) pause(_ *testing.T, b *tab) {
	b.press("Overview", "report")
	b.until(shows(".panel", "Europe/Paris"), shows(".panel", "Next firing"), shows(".panel", "none yet"))
	b.press("push", "Pause here: push")
	b.until(shows(".states", "paused here"), `document.activeElement.innerText === "Resume here"`)
	b.press("Resume here: push")
	b.until(shows("#state.good", "running"))

	b.press("Pause everywhere…: push")
	b.until(`document.activeElement.matches("dialog input")`)
	b.must(b.driver.keys("<b>bad</b> deploy\r"))
	b.until(shows(".states", "paused everywhere"), shows(".panel", "<b>bad</b> deploy"))
	b.press("Fleet")
	b.until(shows(".member", "this process"), shows(".member", "<b>bad</b> deploy"))
	b.press("Resume everywhere: push")
	b.until(shows("#state.good", "running"), lacks("main", "deploy"))
}

func (s *shop) stop(_ *testing.T, b *tab) {
	b.press("Stop…", "Stop")
	s.run.WantExit(0)
	b.until(shows(`[aria-label="The stop"]`, "nothing lost"), shows("#state", "stopped"))
}
