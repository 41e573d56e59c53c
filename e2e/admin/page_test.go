package admin_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

func TestThePageInFirefox(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.operate(t, openFirefox(t, s.url))
}

func TestThePageInChromium(t *testing.T) {
	t.Parallel()
	browser := startChromium(t)
	for name, test := range map[string]func(*testing.T, chromium){
		"every action works behind a proxy":     everyActionWorks,
		"one stall among 30 tasks comes first":  troubleComesFirst,
		"partitions that are down are named":    partitionsAreNamed,
		"a double click retries one row":        theListHoldsStill,
		"a long search can be carried on":       aSearchGoesOn,
		"a failure shows beside its button":     aFailureShowsBesideItsButton,
		"it suits a phone and either theme":     itSuitsItsViewer,
		"a stop's report outlasts a restart":    theReportStays,
		"buttons work while many tabs are open": manyTabsShareAStream,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, browser)
		})
	}
}

func everyActionWorks(t *testing.T, browser chromium) {
	s := openShop(t)
	s.operate(t, browser.open(t, s.url).tab)
}

func newApp() *lastcall.App {
	return lastcall.New(lastcall.Config{Logger: quiet, Budget: 2 * testenv.Patience})
}

// polling is a task with nothing to do, whose source fails with what fault returns.
func polling(name string, fault func() error) *task.Task {
	return task.New(task.Config[int]{
		Name:   name,
		Source: task.Poll(func(context.Context) ([]int, error) { return nil, fault() }),
		Handle: func(context.Context, task.Item[int]) error { return nil },
	})
}

func noFault() error { return nil }

// dying returns an app whose task, push, has three rows that die with this error.
func dying(t *testing.T, text string) (*lastcall.App, *task.Task, *testenv.DB) {
	db := testenv.NewDB(t, testenv.SQLite)
	push := task.New(task.Config[sqltable.Row]{
		Name: "push", Source: outbox(db, "notes", db.Serial()),
		Handle: func(context.Context, task.Item[sqltable.Row]) error { return task.Permanent(errors.New(text)) },
	})
	db.MustExec("INSERT INTO notes (sent) VALUES (0), (0), (0)")
	app := newApp()
	app.Add(push)
	return app, push, db
}

func waitForDeaths(t *testing.T, push *task.Task, n int64) {
	t.Helper()
	testenv.Eventually(t, "the rows to die", func() bool { return push.Stats().Dead >= n })
}

const deadRows = "#rows?task=push&state=dead"

func troubleComesFirst(t *testing.T, browser chromium) {
	const detail = "permission denied for <b>notes</b>"
	var mended atomic.Bool
	var tasks []lastcall.Service
	for i := range 29 {
		tasks = append(tasks, polling(fmt.Sprint("mail-", i), noFault))
	}
	app := newApp()
	app.Add(append(tasks, polling("push", func() error {
		if mended.Load() {
			return nil
		}
		return errors.New(detail)
	}))...)
	url, _ := serve(t, app, admin.Config{})
	b := browser.open(t, url)

	const first = `#view > :first-child[aria-label="Needs attention"]`
	b.until(shows("#state.bad", "1 task stalled"))
	b.want(shows(first, "push"), shows(first, "stalled: database"), shows(first, detail), lacks("main", "reached"),
		finds(".states .pill.good", 29), finds(".states .pill.bad", 1),
		"document.body.scrollHeight < 2000", `document.querySelectorAll("a, button").length < 40`)
	b.press("Open the task: push, stalled: database")
	b.until(finds(`[aria-label="Task push"] .panel`, 1), `document.activeElement.innerText.startsWith("push")`, shows(".panel", detail))

	b.press("Pause here: push")
	b.until(shows(".states", "paused here"))
	mended.Store(true)
	b.until(shows("main", "No problems"), shows("#state.warn", "1 task paused"), lacks("main", detail))
}

func partitionsAreNamed(t *testing.T, browser chromium) {
	db := testenv.NewDB(t, testenv.SQLite)
	db.MustExec("CREATE TABLE notes (id " + db.Serial() + ", customer TEXT NOT NULL, sent INTEGER NOT NULL DEFAULT 0)")
	for range 10 {
		db.MustExec("INSERT INTO notes (customer) VALUES ('<b>acme</b>')")
	}
	hook := receiver.New(t, func(receiver.Delivery) int { return http.StatusServiceUnavailable })
	address := testenv.FreeAddr(t)
	process.StartLastcall(t, "run", process.WriteFile(t, "lastcall.yaml", fmt.Sprintf(`
database: %q
admin: {listen: %q}
tasks:
  push: {table: notes, pending: sent = 0, done: sent = 1, per: {column: customer}, webhook: {url: %q}}
`, db.URL, address, hook.URL)))
	waitReady(t, address)
	b := browser.open(t, "http://"+address)
	b.until(shows(".trouble.bad", "acme"), shows(".outages", "<b>acme</b>"), shows(".outages", "503"))
}

func theListHoldsStill(t *testing.T, browser chromium) {
	app, push, db := dying(t, "refused")
	url, _ := serve(t, app, admin.Config{})
	waitForDeaths(t, push, 3)
	b := browser.open(t, url+deadRows)
	b.until(finds(".rows li", 3))
	const layout = `[...document.querySelectorAll(".rows button")].map((e) => [e.ariaLabel, e.getBoundingClientRect().x, e.getBoundingClientRect().y])`
	before := b.value(layout)

	db.MustExec("INSERT INTO notes (sent) VALUES (0), (0)")
	push.Wake()
	b.until(shows(".row-states .count", "5"))
	push.Pause()
	at := func(side string) float64 {
		n, err := strconv.ParseFloat(b.value(`document.querySelector(".rows button").getBoundingClientRect().`+side), 64)
		b.must(err)
		return n + 8
	}
	click := chromedp.MouseClickXY(at("x"), at("y"))
	b.do(click, click)
	b.until(shows(".rows li:first-child", "Retried"), finds(".rows button[aria-disabled]", 1), shows(".row-states .count", "4"))
	b.do(click)
	if after := b.value(layout); after != before {
		t.Errorf("the buttons moved from %s to %s", before, after)
	}
	b.want(`performance.getEntriesByName(new URL("tasks/push/dead/retry", location)).length === 1`)
	b.press("Refresh")
	b.until(finds(".rows li", 4), lacks(".rows", "Retried"))

	b.press("Overview")
	b.until(shows(".last-error", "ago, row "), shows(".panel", "failed clause"), shows("figcaption", "pending"))
	b.want(`!/oldest.*ms/.test(document.querySelector(".panel").innerText)`)
}

func aSearchGoesOn(t *testing.T, browser chromium) {
	app, push, _ := dying(t, "refused")
	url, _ := serve(t, app, admin.Config{})
	waitForDeaths(t, push, 3)
	b := browser.open(t, url+deadRows)
	b.until(finds(".rows li", 3))

	// The first page is answered as it would be among a million rows.
	b.value(`void (window.fetch = ((real) => (path, options) => path.includes("/rows?") && !path.includes("after=")
		? Promise.resolve(Response.json({items: [], more: true, next: "dead."})) : real(path, options))(fetch))`)
	b.enter("Search in errors", "refused\r")
	b.until(shows("main", "has not reached the end"), lacks("main", "No row matches"))
	b.press("Search further")
	b.until(finds(".rows li", 3))
}

func aFailureShowsBesideItsButton(t *testing.T, browser chromium) {
	app, push, db := dying(t, "refused")
	url, _ := serve(t, app, admin.Config{})
	waitForDeaths(t, push, 3)
	b := browser.open(t, url+deadRows)
	b.until(finds(".rows li", 3))
	push.Pause()
	db.MustExec("CREATE TRIGGER frozen BEFORE UPDATE ON lastcall_push BEGIN SELECT RAISE(ABORT, 'frozen for the audit'); END")

	// Each text that the outcome goes through is noted, however short its time.
	b.value(`new MutationObserver(() => window.seen += document.querySelector(".rows").innerText)
		.observe(document.querySelector(".rows"), {subtree: true, childList: true})`)
	b.press("Retry 2")
	b.until(shows(`.remedies:has([aria-label="Retry 2"]) .failed`, "frozen for the audit"), `window.seen.includes("Retrying…")`)
	db.MustExec("DROP TRIGGER frozen")
	b.press("Retry 2")
	b.until(shows(`.remedies:has([aria-label="Retry 2"]) .done`, "Retried"))
}

// legible is the condition that all text has the contrast that WCAG AA asks for, against the card or the page.
const legible = `(() => {
	const light = (color) => color.match(/[\d.]+/g).slice(0, 3)
		.map((c) => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
		.reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
	return [...document.querySelectorAll("header *, main *")].filter((e) => e.innerText).every((e) => {
		const ratio = light(getComputedStyle(e).color) / light(getComputedStyle(e.closest(".solid, .card, header, body")).backgroundColor);
		return Math.max(ratio, 1 / ratio) >= 4.5;
	});
})()`

func itSuitsItsViewer(t *testing.T, browser chromium) {
	app, push, _ := dying(t, fmt.Sprintf("%0300d", 0))
	url, _ := serve(t, app, admin.Config{Skip: true})
	waitForDeaths(t, push, 3)
	b := browser.open(t, url)
	b.do(chromedp.EmulateViewport(360, 700))

	const dark = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 60`
	for _, view := range []struct{ address, text string }{{"#overview", ".last-error .quote"}, {deadRows, ".rows p.mono"}, {"#row?task=push&key=1", ".story .quote"}} {
		b.value(fmt.Sprintf("location.hash = %q", view.address))
		b.until(shows(view.text, "000"))
		b.want("document.body.scrollWidth <= document.documentElement.clientWidth",
			fmt.Sprintf("document.querySelector(%q).clientWidth >= 250", view.text),
			`[...document.querySelectorAll("button:not(dialog *), .button, nav a, select")].every((e) => e.offsetHeight >= 44)`)
		b.prefer("dark")
		b.until(dark, legible)
		b.prefer("light")
		b.until("!("+dark+")", legible)
	}
	b.press("Theme: auto")
	b.until(dark)
}

func theReportStays(t *testing.T, browser chromium) {
	held, release := context.WithCancel(t.Context())
	app := newApp()
	app.Add(lastcall.OnStop("backup", func(context.Context) error { return nil }))
	app.Add(lastcall.Func("export", func(ctx context.Context) error {
		defer lastcall.Begin(ctx, "420").End(lastcall.Finished)
		<-ctx.Done()
		<-held.Done()
		return nil
	}))
	cfg := admin.Config{Expose: []string{"status"}, Listener: listen(t)}
	url, wait := serve(t, app, cfg)
	b := browser.open(t, url)
	b.until(shows(`[aria-label^="Unfinished work"]`, "420"), shows(`[aria-label^="Phases"]`, "backup"))

	const timeline = `[aria-label="The stop"]`
	app.Stop("a new release")
	b.until(shows(timeline, "Waiting for export"), shows(timeline, "key 420 running for"), shows(timeline, "waits its turn"))
	release()
	b.must(wait())

	listener, err := net.Listen("tcp", cfg.Listener.Addr().String())
	b.must(err)
	line := &cuttable{Listener: listener}
	cfg.Listener = line
	next, _, _ := dying(t, "refused")
	serve(t, next, cfg)
	b.until(shows("main", "3 rows are dead"))
	b.want(shows(timeline, "nothing lost"), shows(timeline, "a new release"))
	b.press("Dismiss", "Rows")
	b.until(finds(timeline, 0), finds(".rows li", 3))
	b.want(lacks("button", "Retry"), lacks("button", "Stop")) // the page is read-only

	line.cut()
	b.until(shows("#state", "unreachable"), shows("#notice", "does not answer"))
}

func manyTabsShareAStream(t *testing.T, browser chromium) {
	app, push := newApp(), polling("push", noFault)
	app.Add(push)
	url, _ := serve(t, app, admin.Config{})
	var first, last chromiumTab
	for i := range 6 { // as many as the browser has connections for one server
		last = browser.open(t, url)
		last.until(shows("#state", "running"))
		if i == 0 {
			first = last
		}
	}
	last.press("Pause here: push")
	first.until(shows("#state", "paused"))

	// Another tab takes the stream over.
	first.must(first.driver.navigate("about:blank"))
	push.Resume()
	last.until(shows("#state", "running"))
}
