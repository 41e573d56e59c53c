package brokertest

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"os"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lastcall/lastcall/internal/testenv"
)

// RabbitMQ is a topic exchange and a queue of one test's own.
type RabbitMQ struct {
	*Network
	// URL reaches the broker through the network.
	URL string
	// Name is that of the exchange and of the queue, which is bound to it for order.#.
	Name string

	t      testing.TB
	direct *url.URL
	queues []string
}

// NewRabbitMQ uses the broker that tests share, which LASTCALL_TEST_RABBITMQ may name.
func NewRabbitMQ(t testing.TB) *RabbitMQ {
	t.Helper()
	address := cmp.Or(os.Getenv("LASTCALL_TEST_RABBITMQ"), "amqp://guest:guest@127.0.0.1:5672/")
	conn, err := amqp.Dial(address)
	if err != nil {
		testenv.Missing(t, "no RabbitMQ: %v; start it or set LASTCALL_TEST_RABBITMQ", err)
	}
	_ = conn.Close()
	r := RabbitMQAt(t, address)
	t.Cleanup(func() { r.Do(r.delete) })
	return r
}

func (r *RabbitMQ) delete(ch *amqp.Channel) error {
	for _, queue := range r.queues {
		if _, err := ch.QueueDelete(queue, false, false, false); err != nil {
			return err
		}
	}
	return ch.ExchangeDelete(r.Name, false, false)
}

// RabbitMQAt uses the test's own broker, at an amqp URL, and deletes nothing afterwards.
func RabbitMQAt(t testing.TB, address string) *RabbitMQ {
	t.Helper()
	direct, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	r := &RabbitMQ{Network: newNetwork(t), Name: testenv.Name(), t: t, direct: direct}
	r.URL = r.through("amqp", r.listen())
	r.Declare()
	r.AddQueue(r.Name, "order.#", nil)
	return r
}

func (r *RabbitMQ) through(scheme string, l net.Listener) string {
	r.forward(l, net.JoinHostPort(r.direct.Hostname(), cmp.Or(r.direct.Port(), "5672")))
	u := *r.direct
	u.Scheme, u.Host = scheme, l.Addr().String()
	return u.String()
}

// BehindTLS returns an amqps URL at which the network speaks TLS for the broker.
func (r *RabbitMQ) BehindTLS(cfg *tls.Config) string {
	return r.through("amqps", tls.NewListener(r.listen(), cfg))
}

// Do calls use with a channel that does not go through the network.
func (r *RabbitMQ) Do(use func(*amqp.Channel) error) {
	r.t.Helper()
	conn, err := amqp.Dial(r.direct.String())
	if err != nil {
		r.t.Fatal(err)
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err == nil {
		err = use(ch)
	}
	if err != nil {
		r.t.Fatal(err)
	}
}

// Declare makes the exchange.
func (r *RabbitMQ) Declare() {
	r.t.Helper()
	r.Do(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare(r.Name, amqp.ExchangeTopic, true, false, false, false, nil)
	})
}

// AddQueue makes a durable queue, and binds it to the exchange.
func (r *RabbitMQ) AddQueue(name, pattern string, args amqp.Table) {
	r.t.Helper()
	r.queues = append(r.queues, name)
	r.Do(func(ch *amqp.Channel) error {
		if _, err := ch.QueueDeclare(name, true, false, false, false, args); err != nil {
			return err
		}
		return ch.QueueBind(name, pattern, r.Name, false, nil)
	})
}

// Messages takes all that the queue holds.
func (r *RabbitMQ) Messages() (all []Message) {
	r.t.Helper()
	r.Do(func(ch *amqp.Channel) error {
		for {
			d, ok, err := ch.Get(r.Name, true)
			if !ok {
				return err
			}
			m := Message{
				ID: d.MessageId, Key: []byte(d.RoutingKey), Body: d.Body, Headers: map[string]string{},
				ContentType: d.ContentType, Persistent: d.DeliveryMode == amqp.Persistent,
			}
			for name, value := range d.Headers {
				m.Headers[name] = fmt.Sprint(value)
			}
			all = append(all, m)
		}
	})
	return all
}
