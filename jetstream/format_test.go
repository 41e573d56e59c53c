package jetstream_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"testing"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/task"
)

// writeSide makes the side stream by hand, as the given version of its format would.
func (s *stream) writeSide(version string) (prefix string) {
	prefix = "_LASTCALL." + version + "." + s.name + ".work."
	must(s.js.CreateStream(s.t.Context(), natsjs.StreamConfig{Name: "lastcall_" + s.name + "_work", Subjects: []string{prefix + ">"}, MaxMsgsPerSubject: 1}))
	return prefix
}

// These records are frozen: every later version must read them.
func TestTheFirstSideStreamFormatIsStillRead(t *testing.T) {
	t.Parallel()
	s := newStream(t, natsjs.StreamConfig{})
	prefix := s.writeSide("v1")
	const message = "7.1700000000000000001"
	must(s.js.Publish(t.Context(), prefix+"data."+message, []byte("old")))
	must(s.js.Publish(t.Context(), prefix+"retry."+message,
		[]byte(`{"subject":"a.b","header":{"K":["v"]},"sequence":7,"time":"2023-11-14T22:13:20.000000001Z","attempts":3,"error":"no"}`)))

	var got string
	_, err := drain(s, task.Config[jetstream.Message]{Handle: func(_ context.Context, it task.Item[jetstream.Message]) error {
		got = fmt.Sprintf("%s %s %s %s %s", it.ID, it.Key, it.Value.Subject, it.Value.Header.Get("K"), it.Value.Data)
		return nil
	}})
	id := sha256.Sum256([]byte(prefix + "id." + message))
	if want := fmt.Sprintf("%x 7 a.b v old", id[:16]); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestANewerSideStreamIsRefused(t *testing.T) {
	t.Parallel()
	s := newStream(t, natsjs.StreamConfig{})
	s.writeSide("v2")
	if _, err := jetstream.New[int](s.js, jetstream.Config{Stream: s.name}).Check(t.Context(), "work"); !errors.Is(err, lastcall.ErrConfig) {
		t.Errorf("got %v", err)
	}
}
