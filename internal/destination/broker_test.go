package destination

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/brokertest"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

func publishing(cfg config.Publish) config.Task { return config.Task{Publish: &cfg} }

// openError returns what opening the destination gives.
func openError(t *testing.T, cfg config.Publish) error {
	t.Helper()
	d, err := New(Config{Keys: publishing(cfg)}, recordFormat)
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close(t.Context())
	return d.Open(t.Context())
}

// The ways to take an error.
const (
	asFailure = "a failed attempt"
	asOutage  = "an outage"
	asDead    = "dead"
	asFault   = "a fault in the config"
)

func wantVerdict(t *testing.T, err error, want string, parts ...string) {
	t.Helper()
	got := asFailure
	switch {
	case err == nil:
		got = "done"
	case errors.Is(err, lastcall.ErrConfig):
		got = asFault
	case task.OutcomeOf(err) == task.Dead:
		got = asDead
	case fmt.Sprintf("%T", err) == fmt.Sprintf("%T", task.Unavailable(err)):
		got = asOutage
	}
	if got != want {
		t.Errorf("got %s, want %s: %v", got, want, err)
	}
	wantError(t, err, parts...)
}

func mustHandle(t *testing.T, d *Destination[*record], it task.Item[*record]) {
	t.Helper()
	if err := d.Handle(t.Context(), it); err != nil {
		t.Fatal(err)
	}
}

// handleSoon tries until a delivery succeeds.
func handleSoon(t *testing.T, d *Destination[*record], it task.Item[*record]) {
	t.Helper()
	testenv.Eventually(t, "the delivery of "+it.ID, func() bool { return d.Handle(t.Context(), it) == nil })
}

// handleLater starts a delivery, and returns the place for its outcome.
func handleLater(ctx context.Context, d *Destination[*record], it task.Item[*record]) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- d.Handle(ctx, it) }()
	return outcome
}

// handleAmong delivers bad in the midst of n healthy items that have the given values, and returns its error.
func handleAmong(t *testing.T, d *Destination[*record], bad task.Item[*record], n int, values ...string) error {
	t.Helper()
	items := make([]task.Item[*record], n+1)
	for i := range items {
		items[i] = item(fmt.Sprint("healthy", i), values...)
	}
	items[n/2] = bad
	failed, _ := errors.AsType[task.BatchError](d.HandleBatch(t.Context(), items))
	for i, err := range failed {
		if i != n/2 {
			t.Fatalf("%d healthy items failed beside %s, one with: %v", len(failed)-1, bad.ID, err)
		}
	}
	return failed[n/2]
}

func distinctIDs(messages []brokertest.Message) int {
	ids := map[string]bool{}
	for _, m := range messages {
		ids[m.ID] = true
	}
	return len(ids)
}

// A relay is a destination that is open, and the broker behind it.
type relay struct {
	*Destination[*record]
	network  *brokertest.Network
	messages func() []brokertest.Message
}

func eachBroker(t *testing.T, keys config.Task, headers map[string]string, test func(*testing.T, relay)) {
	t.Parallel()
	t.Run("rabbitmq", func(t *testing.T) {
		t.Parallel()
		r, keys := brokertest.NewRabbitMQ(t), keys
		keys.Publish = &config.Publish{URL: r.URL, Exchange: r.Name, RoutingKey: "order", Headers: headers}
		test(t, relay{build(t, keys), r.Network, r.Messages})
	})
	t.Run("kafka", func(t *testing.T) {
		t.Parallel()
		k, keys := brokertest.NewKafka(t, kfake.SeedTopics(1, "orders")), keys
		keys.Publish = &config.Publish{URL: k.URL, Topic: "orders", Headers: headers}
		test(t, relay{build(t, keys), k.Network, func() []brokertest.Message { return k.Messages("orders") }})
	})
}

func TestBrokersGetHeadersAsTheyAreAndCheckHidesSecrets(t *testing.T) {
	headers := map[string]string{"Who": "{v}", "auth": "hunter2 {token}"}
	eachBroker(t, config.Task{}, headers, func(t *testing.T, r relay) {
		it := item("d1", "v", "Zoë 100%\n\x1b", "token", "hunter2")
		shown, err := r.Render(it)
		advice, _ := r.Probe(t.Context())
		if err != nil || !strings.Contains(shown, "header Who: Zoë 100%") || !strings.Contains(shown, "id: d1\n") || strings.Contains(shown, "hunter2") || strings.Contains(shown, "\x1b") {
			t.Errorf("got %v:\n%s", err, shown)
		}
		if len(advice) != 1 || !strings.Contains(advice[0], "the body carries it") {
			t.Errorf("the advice is %q", advice)
		}
		mustHandle(t, r.Destination, it)
		got := r.messages()
		if len(got) != 1 || got[0].ID != "d1" || got[0].Headers["Who"] != "Zoë 100%\n\x1b" || got[0].Headers["auth"] != "hunter2 hunter2" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestBrokersPassTheTraceOn(t *testing.T) {
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	eachBroker(t, config.Task{Traceparent: "trace"}, nil, func(t *testing.T, r relay) {
		mustHandle(t, r.Destination, item("traced", "trace", parent))
		mustHandle(t, r.Destination, item("garbled", "trace", "00-"))
		got := r.messages()
		if _, sent := got[1].Headers["traceparent"]; sent || got[0].Headers["traceparent"] != parent {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAMessageIsNotDoneUntilItsConfirmArrives(t *testing.T) {
	eachBroker(t, config.Task{}, nil, func(t *testing.T, r relay) {
		mustHandle(t, r.Destination, item("first"))
		r.network.HoldReplies()
		ctx, cancel := context.WithCancel(t.Context())
		abandoned, awaited := handleLater(ctx, r.Destination, item("abandoned")), handleLater(t.Context(), r.Destination, item("awaited"))
		testenv.Eventually(t, "a confirm", r.network.Holding)
		cancel()
		wantVerdict(t, <-abandoned, asOutage, "no confirm")
		select {
		case err := <-awaited:
			t.Fatalf("it ended with no confirm: %v", err)
		case <-time.After(100 * time.Millisecond):
		}
		r.network.Restore()
		if err := <-awaited; err != nil {
			t.Error(err)
		}
	})
}

// Its row may belong to another process by then.
func TestADeliveryThatWasCancelledIsNotSent(t *testing.T) {
	eachBroker(t, config.Task{}, nil, func(t *testing.T, r relay) {
		mustHandle(t, r.Destination, item("before"))
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		for range 100 {
			wantVerdict(t, r.Handle(ended, item("cancelled")), asOutage)
		}
		mustHandle(t, r.Destination, item("after"))
		if got := r.messages(); len(got) != 2 {
			t.Errorf("the broker holds %d messages, want 2", len(got))
		}
	})
}

func TestABrokerThatIsAwayIsAnOutageUntilItIsBack(t *testing.T) {
	eachBroker(t, config.Task{Timeout: time.Second}, nil, func(t *testing.T, r relay) {
		handleSoon(t, r.Destination, item("before"))
		r.network.Swallow()
		lost := handleLater(t.Context(), r.Destination, item("lost"))
		testenv.Eventually(t, "the message to be lost", func() bool { return r.network.Swallowed() > 0 })
		r.network.Refuse()
		wantVerdict(t, <-lost, asOutage, "no confirm")
		wantVerdict(t, r.Handle(t.Context(), item("refused")), asOutage)

		r.network.Restore()
		handleSoon(t, r.Destination, item("after"))
		if got := r.messages(); distinctIDs(got) != 2 {
			t.Errorf("messages that had failed were kept, and sent later: %+v", got)
		}
	})
}

func TestCloseDropsEverythingAndOpenMayFollow(t *testing.T) {
	eachBroker(t, config.Task{}, nil, func(t *testing.T, r relay) {
		mustHandle(t, r.Destination, item("first"))
		r.network.HoldReplies()
		unconfirmed := handleLater(t.Context(), r.Destination, item("second"))
		testenv.Eventually(t, "a confirm", r.network.Holding)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if err := r.Close(ended); err != nil {
			t.Error(err)
		}
		wantVerdict(t, <-unconfirmed, asOutage)
		r.network.Restore()
		wantVerdict(t, r.Handle(t.Context(), item("late")), asOutage)
		testenv.Eventually(t, "the connections to close", func() bool { return r.network.Connections() == 0 })

		for range 2 {
			if err := r.Open(t.Context()); err != nil {
				t.Fatal(err)
			}
			mustHandle(t, r.Destination, item("third"))
		}
		_ = r.Close(t.Context())
		testenv.Eventually(t, "the connections to close", func() bool { return r.network.Connections() == 0 })
	})
}

func TestBrokersAreReachedOverTLS(t *testing.T) {
	t.Parallel()
	source := httptest.NewUnstartedServer(nil)
	files := config.TLS{CA: startTLS(t, source), Cert: filepath.Join(t.TempDir(), "cert.pem"), Key: filepath.Join(t.TempDir(), "key.pem")}
	writeClient(t, files, "relay")
	// In TLS 1.2 a client learns during the handshake that its certificate is missing.
	server := &tls.Config{Certificates: source.TLS.Certificates, ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}

	for name, start := range map[string]func(*testing.T) (config.Publish, *brokertest.Network){
		"rabbitmq": func(t *testing.T) (config.Publish, *brokertest.Network) {
			r := brokertest.NewRabbitMQ(t)
			return config.Publish{URL: r.BehindTLS(server), RoutingKey: r.Name}, r.Network
		},
		"kafka": func(t *testing.T) (config.Publish, *brokertest.Network) {
			k := brokertest.NewKafka(t, kfake.TLS(server), kfake.SeedTopics(1, "orders"))
			return config.Publish{URL: k.URL, Topic: "orders"}, k.Network
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg, network := start(t)
			cfg.TLS = &config.TLS{}
			wantVerdict(t, openError(t, cfg), asFault, "tls: ", "unknown authority")
			cfg.TLS = &config.TLS{CA: files.CA}
			wantError(t, openError(t, cfg), "remote error: tls")

			ca := writePEM(t, filepath.Join(t.TempDir(), "ca.pem"), "CERTIFICATE", source.Certificate().Raw)
			cfg.TLS = &config.TLS{CA: ca, Cert: files.Cert, Key: files.Key}
			d := build(t, config.Task{Timeout: time.Second, Publish: &cfg})
			handleSoon(t, d, item("d1"))

			// What is a fault at the start is an outage later, and does not end the task.
			writeClient(t, config.TLS{Cert: ca, Key: ca + ".key"}, "stranger")
			testenv.Eventually(t, "the new file to be used", func() bool {
				network.Cut()
				err := d.Handle(t.Context(), item("d2"))
				if err != nil {
					wantVerdict(t, err, asOutage)
				}
				return strings.Contains(fmt.Sprint(err), "unknown authority")
			})
		})
	}
}

func TestFaultsOfBrokersNameTheKeyAndNoSecret(t *testing.T) {
	long := strings.Repeat("x", 256)
	for _, tc := range []struct {
		cfg  config.Publish
		want []string
	}{
		{config.Publish{URL: "nats://n", Topic: "a", TLS: &config.TLS{}}, []string{"publish.subject: missing", "publish.topic: is not for NATS", "publish.tls: is not"}},
		{config.Publish{URL: "kafka://k", Subject: "a", Exchange: "b"}, []string{"publish.topic: missing", "publish.subject: is not for Kafka", "publish.exchange"}},
		{config.Publish{URL: "kafka://me:hunter2@k", Topic: "a b"}, []string{"go under sasl", "not a topic's name"}},
		{config.Publish{URL: "kafka://k/orders", Topic: "a", Key: "{id"}, []string{"publish.url", "publish.key"}},
		{config.Publish{URL: "kafka://k:9092,,k:99999", Topic: "a", TLS: &config.TLS{CA: "absent.pem"}}, []string{"publish.url", "publish.tls.ca"}},
		{config.Publish{URL: "amqp://mq", Key: "a", SASL: &config.SASL{Password: "hunter2"}}, []string{"publish.routing_key: missing", "publish.key: is not for RabbitMQ", "publish.sasl"}},
		{config.Publish{URL: "amqp://me:hunter2/@mq", Exchange: "{kind}"}, []string{"percent-encode", "publish.exchange: cannot hold"}},
		{config.Publish{URL: "amqp://me:12/hunter2@mq", Exchange: long, RoutingKey: long}, []string{"percent-encode", "publish.exchange: has 256", "publish.routing_key: has 256"}},
		{config.Publish{URL: "amqp://me:12?hunter2@mq", Exchange: "a"}, []string{"percent-encode"}},
		{config.Publish{URL: "amqp://me:hunter2@mq1:5672,mq2:5672", Exchange: "a"}, []string{"one host"}},
		{config.Publish{URL: "amqp://mq", Exchange: "a", TLS: &config.TLS{}, Headers: map[string]string{"CC": "hunter2"}}, []string{"amqps://", "publish.headers.CC"}},
		{config.Publish{URL: "amqps://me:hunter2@mq?cacertfile=ca.pem", Exchange: "a"}, []string{"tls.ca"}},
		{config.Publish{URL: "amqps://me:hunter2@mq?verify=none", Exchange: "a"}, []string{`"verify" is not an option`}},
		{config.Publish{URL: "amqps://me:hunter2@mq?heartbeat=soon", Exchange: "a"}, []string{"whole numbers"}},
		{config.Publish{URL: "amqps://me:hunter2@mq?auth_mechanism=gssapi", Exchange: "a"}, []string{"auth_mechanism"}},
	} {
		_, err := New(Config{Keys: publishing(tc.cfg)}, recordFormat)
		wantVerdict(t, err, asFault, tc.want...)
	}
}

func TestOnlyKafkaAndRabbitMQHaveWorkersByDefault(t *testing.T) {
	for url, want := range map[string]int{"kafka://k": 256, "AMQPS://mq": 512, "nats://n": 0} {
		keys := publishing(config.Publish{URL: url})
		batched, given := keys, keys
		batched.Batch, given.Workers = 100, 3
		if Workers(keys) != want || Workers(batched) != 0 || Workers(given) != 3 {
			t.Errorf("%s: %d workers, %d with batch, and %d for 3", url, Workers(keys), Workers(batched), Workers(given))
		}
	}
}
