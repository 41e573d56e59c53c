package destination

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/brokertest"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/natsconn"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/task"
)

func TestPublishSendsABatchAsMessagesOfTheirOwn(t *testing.T) {
	url, name := testenv.NATS(t), testenv.Name()
	stream := brokertest.NewStream(t, name)

	d := build(t, config.Task{Batch: 100, Publish: &config.Publish{URL: url, Subject: name + ".{v}"}})
	first := d.sender.(*publisher).conn
	if err := errors.Join(d.Close(t.Context()), d.Open(t.Context())); err != nil || !first.IsClosed() {
		t.Errorf("opening again: %v, and the first connection is %v", err, first.Status())
	}
	for range 2 { // the stream drops the repeats
		got := settle(t, d, item("a", "v", "x.>"), item("b", "v", ""), item("c", "v", "y"))
		if got["a"].Outcome != task.Done || got["b"].Outcome != task.Dead || got["c"].Outcome != task.Done {
			t.Errorf("got %+v", got)
		}
	}
	var stored []string
	for sequence := uint64(1); ; sequence++ {
		m, err := stream.GetMsg(t.Context(), sequence)
		if err != nil {
			break
		}
		stored = append(stored, fmt.Sprint(m.Header.Get("Nats-Msg-Id"), m.Subject[len(name):], " ", m.Header.Get("Content-Type")))
	}
	if slices.Sort(stored); !slices.Equal(stored, []string{"a.x%2E%3E application/json", "c.y application/json"}) {
		t.Errorf("the stream holds %q", stored)
	}

	typo, _ := New(Config{Keys: config.Task{Publish: &config.Publish{URL: url, Subject: name + "x.v{a}.{b...}.c"}}}, recordFormat)
	err := typo.Open(t.Context())
	if wantError(t, err, "no stream stores "+name+"x.*.>"); !errors.Is(err, lastcall.ErrConfig) {
		t.Errorf("%v is not a config fault", err)
	}
}

func TestUnreachableNATSIsReportedWithoutThePassword(t *testing.T) {
	address := testenv.FreeAddr(t)
	d, _ := New(Config{Keys: config.Task{Publish: &config.Publish{URL: "nats://me:hunter2@" + address, Subject: "a"}}}, recordFormat)
	err := d.Open(t.Context())
	if wantError(t, err, address); !errors.Is(err, natsconn.ErrUnreachable) {
		t.Errorf("%v is not an outage", err)
	}
}

func TestAMessageGoesOutAsItCame(t *testing.T) {
	d, err := New(Config{Keys: config.Task{Webhook: &config.Webhook{URL: "http://a.example/{subject}/{sequence}?u={data.user}&n={data.n}&x={data.absent}"}}}, Messages)
	if err = errors.Join(err, d.Check(Shape{})); err != nil {
		t.Fatal(err)
	}
	m := jetstream.Message{Subject: "a.b", Sequence: 7, Data: []byte(`{ "user": "é&", "n": 1.50 }`), Header: nats.Header{"Content-Type": {"application/cloudevents+json"}}}
	got, err := d.Render(task.Item[jetstream.Message]{ID: "d", Value: m})
	want := "POST http://a.example/a.b/7?u=%C3%A9%26&n=1.50&x=\nContent-Type: application/cloudevents+json\nIdempotency-Key: d\nUser-Agent: lastcall\n\n" + string(m.Data)
	if got != want {
		t.Errorf("got %v:\n%s", err, got)
	}

	d, _ = New(Config{Keys: config.Task{Webhook: &config.Webhook{URL: "http://a.example/{user}"}}}, Messages)
	wantError(t, d.Check(Shape{}), "data.NAME")
}
