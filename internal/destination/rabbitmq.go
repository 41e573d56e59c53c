package destination

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/rabbitmq"
	"github.com/lastcall/lastcall/task"
)

var inRoutingKey = place{"the routing key", strings.NewReplacer("%", "%25", ".", "%2E").Replace, "."}

// rabbitSender sends each delivery as a message to an exchange of RabbitMQ.
type rabbitSender struct {
	cfg        rabbitmq.Config
	exchange   string
	routingKey template
	headers    messageHeaders
	advice     []string

	// publisher is set by Open.
	publisher *rabbitmq.Publisher
}

func newRabbitMQ(b *builder) sender {
	cfg := b.Keys.Publish
	b.takesOnly("RabbitMQ", "exchange", "routing_key", "headers", "tls")
	address, err := rabbitmq.ParseAddress(cfg.URL)
	if b.faults.Check("publish.url", err) {
		b.faults.AddIf(cfg.TLS != nil && !address.Secure(), "publish.tls", "would not be used: begin the URL with amqps://")
	}
	s := &rabbitSender{
		cfg:        rabbitmq.Config{Address: address, Name: "lastcall " + b.Task, TLS: b.brokerTLS(), Timeout: remoteTimeout(b.Keys)},
		exchange:   cfg.Exchange,
		routingKey: b.template("publish.routing_key", cfg.RoutingKey, inRoutingKey),
		headers:    newMessageHeaders(b),
	}
	s.advice = b.credentialsInBody()

	b.faults.AddIf(strings.Contains(cfg.Exchange, "{"), "publish.exchange", "cannot hold a placeholder: let routing_key choose where a row goes")
	b.faults.AddIf(cfg.Exchange == "" && cfg.RoutingKey == "", "publish.routing_key", "missing; name a queue here, or give an exchange")
	short := func(field, name string) {
		b.faults.AddIf(len(name) > rabbitmq.MaxName, field, "has %d bytes, and RabbitMQ's limit is %d", len(name), rabbitmq.MaxName)
	}
	short("publish.exchange", cfg.Exchange)
	short("publish.routing_key", s.routingKey.fill("x"))
	for _, h := range s.headers {
		field := "publish.headers." + h.name
		short(field, h.name)
		b.faults.AddIf(h.name == "CC" || h.name == "BCC", field, "is a list of routing keys to RabbitMQ, and headers here are text: use another name")
	}
	return s
}

func (s *rabbitSender) Open(ctx context.Context) error {
	_ = s.Close(ctx)
	publisher, err := rabbitmq.Dial(ctx, s.cfg)
	if err != nil {
		return err
	}
	if err := s.findTarget(ctx, publisher); err != nil {
		publisher.Close(ctx)
		return err
	}
	s.publisher = publisher
	return nil
}

// findTarget looks for the exchange, or for the one queue that the default exchange is to reach.
func (s *rabbitSender) findTarget(ctx context.Context, publisher *rabbitmq.Publisher) error {
	if s.exchange == "" && len(s.routingKey.holes) > 0 {
		return nil
	}
	queue := s.routingKey.fill("")
	switch lacks, err := publisher.Lacks(ctx, s.exchange, queue); {
	case !lacks:
		return err
	case s.exchange == "":
		return errors.Join(ErrAbsent, fault.New("routing_key", "there is no queue %q in this virtual host: correct the name, declare the queue, or give an exchange", queue))
	}
	return errors.Join(ErrAbsent, fault.New("exchange", "there is no exchange %q in this virtual host: correct the name, or declare the exchange", s.exchange))
}

func (s *rabbitSender) Probe(context.Context) ([]string, error) { return s.advice, nil }

func (s *rabbitSender) Close(ctx context.Context) error {
	if s.publisher != nil {
		s.publisher.Close(ctx)
	}
	return nil
}

func (s *rabbitSender) message(d *delivery, headers messageHeaders) (m rabbitmq.Message, err error) {
	m = rabbitmq.Message{Exchange: s.exchange, ID: d.id, ContentType: d.contentType, Body: d.body}
	if m.RoutingKey, err = s.routingKey.expand(d.values); err == nil {
		err = headers.expand(d, func(name, value string) { m.Headers = append(m.Headers, rabbitmq.Header{Name: name, Value: value}) })
	}
	return m, err
}

func (s *rabbitSender) Send(ctx context.Context, d *delivery) (reply, error) {
	m, err := s.message(d, s.headers)
	if err != nil {
		return reply{}, task.Permanent(err)
	}
	return reply{}, s.publisher.Publish(ctx, m)
}

func (s *rabbitSender) Render(d *delivery) (string, error) {
	m, err := s.message(d, s.headers.masked())
	if err != nil {
		return "", err
	}
	head := "PUBLISH to RabbitMQ at " + s.cfg.Address.String() +
		showField("exchange", cmp.Or(m.Exchange, "(the default)")) + showField("routing key", m.RoutingKey) +
		showField("message_id", m.ID) + showField("content_type", m.ContentType)
	for _, h := range m.Headers {
		head += showField("header "+h.Name, h.Value)
	}
	return withBody(head, m.Body), nil
}
