package main

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lastcall/lastcall/internal/testenv"
)

func newStream(t *testing.T, ts *testscript.TestScript) {
	name := testenv.Name()
	conn, err := nats.Connect(ts.Getenv("NATS"))
	ts.Check(err)
	js, err := jetstream.New(conn)
	ts.Check(err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{name + ".>"}})
	ts.Check(err)
	ts.Defer(func() {
		defer conn.Close()
		ts.Check(js.DeleteStream(context.Background(), name))
	})
	ts.Setenv("STREAM", name)
}
