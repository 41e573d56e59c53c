package admin_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// serve runs app with admin until the test ends, and returns the page's URL.
func serve(t *testing.T, app *lastcall.App, cfg admin.Config) (url string, wait func() error) {
	t.Helper()
	if cfg.Listener == nil {
		cfg.Listener = listen(t)
	}
	app.Add(admin.New(app, cfg))
	done := make(chan error, 1)
	go func() { done <- app.Run(t.Context()) }()
	wait = sync.OnceValue(func() error { return <-done })
	t.Cleanup(func() { _ = wait() })
	select {
	case <-app.Started():
	case <-app.Stopping():
		t.Fatal(wait())
	}
	return admin.NewClient(cfg).URL + "/", wait
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

var quiet = slog.New(slog.DiscardHandler)

// outbox makes a table of this name, and a source for it.
func outbox(db *testenv.DB, name, keyType string) task.Source[sqltable.Row] {
	db.MustExec(fmt.Sprintf("CREATE TABLE %s (id %s, sent INTEGER NOT NULL DEFAULT 0)", name, keyType))
	return sqltable.New[sqltable.Row](db.DB, sqltable.Config{Table: name, Pending: "sent = 0", Done: "sent = 1"})
}

func TestAnOperatorMendsAndStopsByKeyboard(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=window.ran=1>`
	var mended atomic.Bool
	held, release := context.WithCancel(t.Context())
	db := testenv.NewDB(t, testenv.SQLite)
	push := task.New(task.Config[sqltable.Row]{
		Name: "push", Workers: 2, Source: outbox(db, "notes", "TEXT NOT NULL PRIMARY KEY"),
		Handle: func(_ context.Context, it task.Item[sqltable.Row]) error {
			if it.Key == "slow-row" {
				<-held.Done()
			} else if !mended.Load() {
				return task.Permanent(errors.New("refused: <b>" + it.Key + "</b>"))
			}
			return nil
		},
	})
	db.MustExec("INSERT INTO notes (id) VALUES (?), ('b'), ('c'), ('slow-row')", markup)
	app := lastcall.New(lastcall.Config{Logger: quiet, Budget: 2 * testenv.Patience})
	app.Add(lastcall.OnStop("backup", func(context.Context) error { return nil }))
	app.Add(push)
	url, wait := serve(t, app, admin.Config{Token: "open-sesame", Shutdown: true, BasePath: "/xxx"})
	b := openTab(t, url)

	t.Log("the token")
	b.until(`document.activeElement.id === "token"`)
	b.do(chromedp.KeyEvent("wrong" + kb.Enter))
	b.until(shows("#login", "refused") + ` && document.activeElement.id === "token"`)
	b.want("!" + shows("body", "push"))
	b.do(chromedp.KeyEvent("open-sesame" + kb.Enter))
	b.until(shows("#state", "running"))
	b.do(chromedp.Reload())
	b.until(shows("article", "3 dead rows"))

	t.Log("what the page shows")
	b.until(shows("table", "refused: <b>"+markup+"</b>"))
	b.want(`!window.ran && !document.querySelector("img, table b")`)
	b.until(shows(`[aria-label^="Running now"]`, "slow-row"))
	b.want(shows(`[aria-label^="Phases"]`, "backup"))
	b.until(`document.querySelectorAll("article polyline").length === 2`)
	b.want(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.href))`)

	t.Log("pause and resume, with the focus kept through updates")
	b.press("Pause push")
	b.until(focused("Resume push") + " && " + shows("article .pill", "paused"))
	if !push.Stats().Paused {
		t.Error("the task is not paused")
	}
	b.do(chromedp.KeyEvent(" "))
	b.until(focused("Pause push"))

	t.Log("retry one row, then all")
	mended.Store(true)
	b.press("Retry " + markup)
	b.until(shows("article", "2 dead rows") + " && !" + shows("table", markup))
	b.want(`document.activeElement.closest("article")`)
	testenv.Eventually(t, "the one row", func() bool { return db.Int("SELECT sum(sent) FROM notes") == 1 })
	b.press("Retry all dead rows of push")
	b.until("!" + shows("article", "dead row"))
	testenv.Eventually(t, "the other rows", func() bool { return db.Int("SELECT sum(sent) FROM notes") == 3 })

	t.Log("the stop asks first, names who holds it, and ends with the report")
	b.press("Stop…")
	b.press("Cancel")
	b.until(`!document.querySelector("dialog").open`)
	if !app.Status().Ready {
		t.Fatal("Cancel stopped the app")
	}
	b.press("Stop…")
	b.press("Stop")
	const timeline = `[aria-label="The stop"]`
	b.until(shows(timeline, "Waiting for push") + " && " + shows(timeline, "slow-row") + " && " + shows(timeline, "waits its turn"))
	release()
	if err := wait(); err != nil {
		t.Error(err)
	}
	b.until(shows(timeline, "nothing lost") + " && " + shows("#state", "stopped"))
}

// legible is the condition that all text has the contrast that WCAG AA asks for, against the card or the page.
const legible = `(() => {
	const light = (color) => color.match(/[\d.]+/g).slice(0, 3)
		.map((c) => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
		.reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
	return [...document.querySelectorAll("header *, #view *")].filter((e) => e.innerText).every((e) => {
		const ratio = light(getComputedStyle(e).color) / light(getComputedStyle(e.closest(".card, header, body")).backgroundColor);
		return Math.max(ratio, 1 / ratio) >= 4.5;
	});
})()`

func TestThePageSuitsItsViewerAndFollowsARestart(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	app := lastcall.New(lastcall.Config{Logger: quiet})
	app.Add(task.New(task.Config[sqltable.Row]{
		Name: "push", Source: outbox(db, "notes", db.Serial()),
		Handle: func(context.Context, task.Item[sqltable.Row]) error {
			return task.Permanent(fmt.Errorf("%0300d", 0))
		},
	}))
	db.MustExec("INSERT INTO notes (sent) VALUES (0)")
	cfg := admin.Config{Expose: []string{"status"}, Listener: listen(t)}
	url, wait := serve(t, app, cfg)
	b := openTab(t, url)
	b.until(shows("table", "000"))
	b.want(`[...document.querySelectorAll("button")].filter((b) => b.checkVisibility()).length === 1`) // the theme

	const dark = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 60`
	b.prefer("dark")
	b.until(dark)
	b.want(legible)
	b.prefer("light")
	b.until("!(" + dark + ")")
	b.want(legible)
	b.press("Theme: auto")
	b.until(dark)
	b.do(chromedp.EmulateViewport(375, 700))
	b.want("document.documentElement.scrollWidth <= innerWidth")

	app.Stop("a new release")
	if err := wait(); err != nil {
		t.Error(err)
	}
	b.until(shows("main", "a new release"))
	next := lastcall.New(lastcall.Config{Logger: quiet})
	var err error
	if cfg.Listener, err = net.Listen("tcp", cfg.Listener.Addr().String()); err != nil {
		t.Fatal(err)
	}
	line := &cuttable{Listener: cfg.Listener}
	cfg.Listener = line
	serve(t, next, cfg)
	b.until(shows("#state", "running") + " && !" + shows("main", "a new release") + " && !" + shows("main", "push"))

	line.cut()
	b.until(shows("#state", "unreachable") + " && " + shows("#notice", "does not answer"))
}

// A cuttable listener can lose its connections, and all later ones, as if the process were killed.
type cuttable struct {
	net.Listener
	mu    sync.Mutex
	conns []net.Conn
	isCut bool
}

func (l *cuttable) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns = append(l.conns, conn)
	if l.isCut {
		conn.Close()
	}
	return conn, nil
}

func (l *cuttable) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isCut = true
	for _, conn := range l.conns {
		conn.Close()
	}
}
