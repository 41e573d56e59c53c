package admin_test

import (
	"fmt"
	"log/slog"
	"net"
	"sync"
	"testing"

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
