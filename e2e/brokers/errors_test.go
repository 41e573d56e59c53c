//go:build unix

package brokers

import (
	"fmt"
	"net/url"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lastcall/lastcall/internal/brokertest"
)

func TestBadRowsDieWithTheirReasonsAndTheRestAreDone(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *relay) {
		r.db.MustExec("INSERT INTO events (account, kind) VALUES (100, 'ordre')")
		reasons := []string{"no queue is bound", "the routing key has 300 bytes"}
		if r.kafka == nil {
			r.db.MustExec("INSERT INTO events (account, kind) VALUES (101, repeat('x', 300))")
		} else {
			r.db.MustExec("INSERT INTO events (account, body) VALUES (101, repeat('x', 2000000))")
			reasons = []string{"there is no Kafka topic", "too large"}
		}
		r.add(5 * accounts)
		file := r.file("", "attempts: 2", "backoff: {min: 10ms, max: 10ms}")
		r.lastcall(1, "run", "--until-empty", file)
		wantText(t, r.lastcall(0, "dead", "list", "relay", "--json", "-c", file), append(reasons, "ordre")...)
		if left, repeats := r.db.Strings("SELECT id FROM events WHERE NOT sent ORDER BY id"), r.audit(); !slices.Equal(left, []string{"1", "2"}) || repeats > 0 {
			t.Errorf("the events %v are not marked, and %d were repeated", left, repeats)
		}
	})
}

func TestCheckShowsTheMessageAndSendsNothing(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *relay) {
		r.add(1)
		wantText(t, r.lastcall(0, "check", r.file("")), ": order\n", `"account":1`)
		if got := r.messages(); len(got) > 0 {
			t.Errorf("the broker got %+v", got)
		}
	})
}

func TestAStartNamesWhatIsWrongAndNoPassword(t *testing.T) {
	t.Parallel()
	mq := brokertest.NewRabbitMQ(t)
	wrong, _ := url.Parse(mq.URL)
	wrong.User = url.UserPassword(wrong.User.Username(), "hunter2")
	kafka := brokertest.NewKafka(t, kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "relay", "hunter2"), kfake.SeedTopics(1, "order"))
	toTopic := func(topic, password string) string {
		return fmt.Sprintf("{url: %q, topic: %s, sasl: {mechanism: scram-sha-512, user: relay, password: %s}}", kafka.URL, topic, password)
	}
	r := newRelay(t)
	r.add(1)
	try := func(publish string, code int, parts ...string) {
		t.Helper()
		r.publish = publish
		file := r.file("log: {level: debug}")
		wantText(t, r.lastcall(code, "check", file), parts...)
		wantText(t, r.lastcall(code, "run", file), parts...)
	}
	try(fmt.Sprintf("{url: %q, exchange: %s}", wrong, mq.Name), 2, "publish.url", "refused the login")
	try(fmt.Sprintf("{url: %q, exchange: %sx}", mq.URL, mq.Name), 2, "publish.exchange", "there is no exchange")
	try(toTopic("ordre", "hunter2"), 2, "publish.topic", "there is no topic")
	// The fake hangs up on a wrong password, which could be an outage.
	try(toTopic("order", "hunter22"), 1, "password under sasl")
	mq.Refuse()
	try(fmt.Sprintf("{url: %q, exchange: %s}", wrong, mq.Name), 1, "cannot reach RabbitMQ")
	if r.marked() > 0 {
		t.Error("the event was marked")
	}
}
