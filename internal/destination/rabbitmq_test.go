package destination

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lastcall/lastcall/internal/brokertest"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

func TestRabbitMQGetsPersistentMessagesWithTheirIDs(t *testing.T) {
	t.Parallel()
	r := brokertest.NewRabbitMQ(t)
	mustHandle(t, build(t, publishing(config.Publish{URL: r.URL, Exchange: r.Name, RoutingKey: "order.{v}.{v...}"})), item("d1", "v", "é.b"))
	mustHandle(t, build(t, config.Task{Body: "v", Publish: &config.Publish{URL: r.URL + "?auth_mechanism=amqplain", RoutingKey: r.Name}}), item("d2", "v", "\xff"))
	var got string
	for _, m := range r.Messages() {
		got += fmt.Sprintln(m.ID, string(m.Key), m.Persistent, m.ContentType, string(m.Body))
	}
	if want := "d1 order.é%2Eb.é.b true application/json {\"v\":\"é.b\"}\nd2 " + r.Name + " true application/octet-stream \xff\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestEveryReturnedMessageFailsAndNoOther(t *testing.T) {
	t.Parallel()
	r := brokertest.NewRabbitMQ(t)
	d := build(t, publishing(config.Publish{URL: r.URL, Exchange: r.Name, RoutingKey: "{v}"}))
	items := make([]task.Item[*record], 600)
	for i := range items {
		items[i] = item(fmt.Sprint(i), "v", []string{"order", "invoice"}[i%2])
	}
	failed, _ := errors.AsType[task.BatchError](d.HandleBatch(t.Context(), items))
	for i := range items {
		if (failed[i] != nil) != (i%2 == 1) {
			t.Fatalf("item %d got %v", i, failed[i])
		}
	}
	wantVerdict(t, failed[1], asFailure, "no queue is bound", r.Name, `"invoice"`)
	if got := len(r.Messages()); got != len(items)/2 {
		t.Errorf("the queue holds %d messages", got)
	}
}

func TestAMessageThatRabbitMQCannotTakeFailsAlone(t *testing.T) {
	t.Parallel()
	r := brokertest.NewRabbitMQ(t)
	r.AddQueue(r.Name+"_full", "full", amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	d := build(t, config.Task{Body: "body", Publish: &config.Publish{URL: r.URL, Exchange: r.Name, RoutingKey: "{to}", Headers: map[string]string{"h": "{h}"}}})
	const healthy = 40
	for _, tc := range []struct{ to, header, verdict, text string }{
		{"full", "", asOutage, "is full"},
		{"", "", asDead, "may not be NULL, empty"},
		{"\xff", "", asDead, "not UTF-8"},
		{strings.Repeat("x", 256), "", asDead, "the routing key has 256 bytes"},
		{"order", strings.Repeat("x", 200_000), asDead, "frame_max"},
	} {
		err := handleAmong(t, d, item("bad", "to", tc.to, "h", tc.header, "body", ""), healthy, "to", "order", "h", "", "body", "")
		wantVerdict(t, err, tc.verdict, tc.text)
		if got := len(r.Messages()); got != healthy {
			t.Errorf("the queue holds %d messages beside the one that gave %v", got, err)
		}
	}
	// The largest headers that are let through are ones that the broker takes.
	for size := 128 << 10; ; size-- {
		if err := d.Handle(t.Context(), item("full", "to", "order", "h", strings.Repeat("x", size), "body", "")); task.OutcomeOf(err) != task.Dead {
			if err != nil {
				t.Error(err)
			}
			break
		}
	}
}

func TestAMessageOverRabbitMQsLimitIsDeadAndOthersGoOn(t *testing.T) {
	t.Parallel()
	r := brokertest.NewRabbitMQ(t)
	d := build(t, publishing(config.Publish{URL: r.URL, Exchange: r.Name, RoutingKey: "order"}))
	// This is over the default limit of every version. The broker closes the channel, with other messages under way.
	outcome := make(chan error, 1)
	go func() {
		_, err := d.sender.Send(t.Context(), &delivery{id: "large", body: make([]byte, 128<<20+1)})
		outcome <- err
	}()
	sent := 0
	for ; len(outcome) == 0; sent++ {
		mustHandle(t, d, item(fmt.Sprint(sent)))
	}
	wantVerdict(t, <-outcome, asDead, "too large", "134217729")
	if got := distinctIDs(r.Messages()); got != sent {
		t.Errorf("the queue holds %d of %d messages", got, sent)
	}
}

func TestAnExchangeThatIsDeletedFailsItsMessagesUntilItIsBack(t *testing.T) {
	t.Parallel()
	r := brokertest.NewRabbitMQ(t)
	cfg := config.Publish{URL: r.URL, Exchange: r.Name, RoutingKey: "order"}
	d := build(t, publishing(cfg))
	r.Do(func(ch *amqp.Channel) error { return ch.ExchangeDelete(r.Name, false, false) })
	items := make([]task.Item[*record], 50)
	for i := range items {
		items[i] = item(fmt.Sprint(i))
	}
	failed, _ := errors.AsType[task.BatchError](d.HandleBatch(t.Context(), items))
	for i := range items {
		wantVerdict(t, failed[i], asFailure, "no exchange '"+r.Name)
	}
	err := openError(t, cfg)
	if wantVerdict(t, err, asFault, "exchange: there is no exchange"); !errors.Is(err, ErrAbsent) {
		t.Errorf("%v is not an absence", err)
	}

	r.Declare()
	r.AddQueue(r.Name, "order", nil)
	mustHandle(t, d, items[0])
}

func TestMessagesThatGoAloneKeepWithinTheLimitOnChannels(t *testing.T) {
	t.Parallel()
	r := brokertest.NewRabbitMQ(t)
	d := build(t, publishing(config.Publish{URL: r.URL + "?channel_max=3", Exchange: r.Name, RoutingKey: "order"}))
	r.Do(func(ch *amqp.Channel) error { return ch.ExchangeDelete(r.Name, false, false) })
	items := make([]task.Item[*record], 30)
	for i := range items {
		items[i] = item(fmt.Sprint(i))
	}
	failed, _ := errors.AsType[task.BatchError](d.HandleBatch(t.Context(), items))
	for i := range items {
		wantVerdict(t, failed[i], asFailure, "no exchange")
	}
}

func TestACallerThatLeavesDuringItsDialFailsNoOther(t *testing.T) {
	t.Parallel()
	r := brokertest.NewRabbitMQ(t)
	d := build(t, publishing(config.Publish{URL: r.URL, Exchange: r.Name, RoutingKey: "order"}))
	r.Refuse()
	testenv.Eventually(t, "a dial to fail", func() bool {
		return strings.Contains(fmt.Sprint(d.Handle(t.Context(), item("refused"))), "cannot reach")
	})
	r.Restore()
	r.HoldReplies()
	ctx, cancel := context.WithCancel(t.Context())
	dialling := handleLater(ctx, d, item("dialling"))
	testenv.Eventually(t, "the broker's greeting", r.Holding)
	waiting := handleLater(t.Context(), d, item("waiting"))
	time.Sleep(50 * time.Millisecond) // Nothing shows that it waits. If it is late, it only dials for itself.
	cancel()
	wantVerdict(t, <-dialling, asOutage)
	r.Restore()
	if err := <-waiting; err != nil {
		t.Error(err)
	}
}

func TestAQuorumQueueConfirmsEachMessageAndRejectsWhenFull(t *testing.T) {
	t.Parallel()
	r := brokertest.NewRabbitMQ(t)
	queue := r.Name + "_quorum"
	r.AddQueue(queue, "quorum", amqp.Table{"x-queue-type": "quorum", "x-max-length": 5, "x-overflow": "reject-publish"})
	d := build(t, publishing(config.Publish{URL: r.URL, Exchange: r.Name, RoutingKey: "quorum"}))
	// Such a queue takes a few more than its limit.
	confirmed := 0
	for ; confirmed < 1000; confirmed++ {
		if err := d.Handle(t.Context(), item(fmt.Sprint(confirmed))); err != nil {
			wantVerdict(t, err, asOutage, "is full")
			break
		}
	}
	r.Do(func(ch *amqp.Channel) error {
		held, err := ch.QueuePurge(queue, false)
		if held != confirmed || held < 5 || held == 1000 {
			t.Errorf("the queue holds %d messages, and %d were confirmed", held, confirmed)
		}
		return err
	})
}

func TestOpenTellsRabbitMQsRefusalsFromOutages(t *testing.T) {
	t.Parallel()
	r := brokertest.NewRabbitMQ(t)
	with := func(change func(*url.URL)) config.Publish {
		u, _ := url.Parse(r.URL)
		change(u)
		return config.Publish{URL: u.String(), Exchange: r.Name}
	}
	wrongPassword := with(func(u *url.URL) { u.User = url.UserPassword(u.User.Username(), "hunter2") })
	wantVerdict(t, openError(t, wrongPassword), asFault, "url: ", "refused the login")
	wantVerdict(t, openError(t, with(func(u *url.URL) { u.Path = r.Name })), asFault, "url: ", "virtual host", r.Name)
	wantVerdict(t, openError(t, config.Publish{URL: r.URL, RoutingKey: r.Name + "x"}), asFault, "routing_key: there is no queue")

	r.HoldReplies()
	wantVerdict(t, openError(t, with(func(u *url.URL) { u.RawQuery = "connection_timeout=50" })), asFailure, "cannot reach RabbitMQ")
	r.Refuse()
	wantVerdict(t, openError(t, wrongPassword), asFailure, "cannot reach RabbitMQ")
}

// connectionFrame returns a method of the class connection, as the broker would write it.
func connectionFrame(method byte, arguments string) []byte {
	frame := binary.BigEndian.AppendUint32([]byte{1, 0, 0}, uint32(4+len(arguments)))
	return append(append(append(frame, 0, 10, 0, method), arguments...), 0xCE)
}

// The soak in e2e/brokers raises a real alarm, which would block every test on a shared broker.
func TestABlockedConnectionIsAnOutageWithTheReason(t *testing.T) {
	t.Parallel()
	const blocked, unblocked = 60, 61
	r := brokertest.NewRabbitMQ(t)
	d := build(t, publishing(config.Publish{URL: r.URL, Exchange: r.Name, RoutingKey: "order"}))
	mustHandle(t, d, item("before"))

	r.HoldReplies()
	ctx, cancel := context.WithCancel(t.Context())
	caught := handleLater(ctx, d, item("caught"))
	testenv.Eventually(t, "a confirm", r.Holding)
	r.Say(connectionFrame(blocked, "\x0dlow on memory"))
	testenv.Eventually(t, "a message to be refused at once", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		return d.Handle(ctx, item("refused")) != nil && ctx.Err() == nil
	})
	wantVerdict(t, d.Handle(t.Context(), item("refused")), asOutage, "blocks publishers: low on memory")
	cancel()
	wantVerdict(t, <-caught, asOutage, "blocks publishers: low on memory")

	r.Say(connectionFrame(unblocked, ""))
	r.Restore()
	handleSoon(t, d, item("after"))
}

func TestAConnectionThatLosesItsConfirmsIsReplaced(t *testing.T) {
	t.Parallel()
	r := brokertest.NewRabbitMQ(t)
	// With this heartbeat, only the missing confirm can tell.
	d := build(t, config.Task{Timeout: 100 * time.Millisecond, Publish: &config.Publish{URL: r.URL + "?heartbeat=60", Exchange: r.Name, RoutingKey: "order"}})
	mustHandle(t, d, item("before"))
	r.Swallow()
	ctx, cancel := context.WithCancel(t.Context())
	unanswered := handleLater(ctx, d, item("unanswered"))
	testenv.Eventually(t, "the message to be lost", func() bool { return r.Swallowed() > 0 })
	cancel()
	wantVerdict(t, <-unanswered, asOutage, "no confirm")
	testenv.Within(t, 20*time.Second, "the connection to close", func() bool { return r.Connections() == 0 })
	handleSoon(t, d, item("after"))
}
