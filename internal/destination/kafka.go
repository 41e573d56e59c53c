package destination

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/kafka"
	"github.com/lastcall/lastcall/task"
)

// A topic's name has no way to escape, so a value that does not fit is refused later.
var inTopic = place{"the topic", asItIs.escape, "."}

// kafkaSender sends each delivery as a record to a topic of Kafka.
type kafkaSender struct {
	cfg   kafka.Config
	topic template
	// key is nil if records have none.
	key     *template
	headers messageHeaders
	// nullable says that the body is one value of the item, which may be NULL.
	nullable bool
	advice   []string

	// producer is set by Open.
	producer *kafka.Producer
}

func newKafka(b *builder) sender {
	cfg := b.Keys.Publish
	b.takesOnly("Kafka", "topic", "key", "headers", "tls", "sasl")
	brokers, err := kafka.ParseBrokers(cfg.URL)
	b.faults.Check("publish.url", err)
	s := &kafkaSender{
		cfg:      kafka.Config{Brokers: brokers, Timeout: remoteTimeout(b.Keys)},
		topic:    b.template("publish.topic", cfg.Topic, inTopic),
		headers:  newMessageHeaders(b),
		nullable: b.Keys.Body != "",
	}
	if cfg.Topic == "" {
		b.faults.Add("publish.topic", "missing; name the topic, which may hold {column}")
	} else {
		b.faults.Check("publish.topic", kafka.CheckTopic(s.topic.fill("x")))
	}
	if cfg.Key != "" {
		s.key = new(b.template("publish.key", cfg.Key, asItIs))
	}
	if cfg.TLS != nil {
		s.cfg.TLS = b.brokerTLS()
	}
	if login := cfg.SASL; login != nil {
		s.cfg.Mechanism, s.cfg.User, s.cfg.Password = login.Mechanism, login.User, login.Password
	}

	s.advice = b.credentialsInBody()
	if b.Keys.OrderedBy != "" && s.key == nil {
		s.advice = append(s.advice, fmt.Sprintf(`Kafka keeps order only within a partition, and with no key a group is spread over them: add key: "{%s}"`, b.Keys.OrderedBy))
	}
	if s.cfg.Mechanism == "PLAIN" && cfg.TLS == nil {
		s.advice = append(s.advice, "PLAIN without tls sends the password as it is: add tls, or use SCRAM")
	}
	return s
}

func (s *kafkaSender) Open(ctx context.Context) error {
	_ = s.Close(ctx)
	producer, err := kafka.Dial(ctx, s.cfg)
	if err != nil {
		return err
	}
	if err := s.findTopic(ctx, producer); err != nil {
		producer.Close()
		return err
	}
	s.producer = producer
	return nil
}

// findTopic looks for the topic, unless each row names its own.
func (s *kafkaSender) findTopic(ctx context.Context, producer *kafka.Producer) error {
	if len(s.topic.holes) > 0 {
		return nil
	}
	topic := s.topic.fill("")
	lacks, err := producer.Lacks(ctx, topic)
	if lacks {
		return errors.Join(ErrAbsent, fault.New("topic", "there is no topic %q: correct the name, or create the topic", topic))
	}
	return err
}

func (s *kafkaSender) Probe(ctx context.Context) ([]string, error) {
	if len(s.topic.holes) == 0 {
		return s.advice, nil
	}
	topics, err := s.producer.Topics(ctx)
	if err != nil {
		return nil, err
	}
	pattern := regexp.MustCompile("^" + s.topic.mapLiterals(regexp.QuoteMeta).fill(".+") + "$")
	if slices.ContainsFunc(topics, pattern.MatchString) {
		return s.advice, nil
	}
	return append([]string{fmt.Sprintf("no topic matches %s, and lastcall creates none: a row fails until its topic is there", s.topic.fill("*"))}, s.advice...), nil
}

func (s *kafkaSender) Close(context.Context) error {
	if s.producer != nil {
		s.producer.Close()
	}
	return nil
}

func (s *kafkaSender) record(d *delivery, headers messageHeaders) (r kafka.Record, err error) {
	if r.Value = d.body; r.Value == nil && !s.nullable {
		r.Value = []byte{}
	}
	if r.Topic, err = s.topic.expand(d.values); err != nil {
		return r, err
	}
	if r.Key, err = s.keyOf(d); err != nil {
		return r, err
	}
	add := func(name, value string) { r.Headers = append(r.Headers, kafka.Header{Key: name, Value: []byte(value)}) }
	if !headers.has("id") {
		add("id", d.id)
	}
	err = headers.expand(d, add)
	return r, err
}

// keyOf returns nil if there is no key, or if it is one value and that is NULL.
func (s *kafkaSender) keyOf(d *delivery) ([]byte, error) {
	switch {
	case s.key == nil:
		return nil, nil
	case len(s.key.holes) == 1 && s.key.fill("") == "":
		return d.values(s.key.holes[0].name)
	}
	key, err := s.key.expand(d.values)
	return []byte(key), err
}

func (s *kafkaSender) Send(ctx context.Context, d *delivery) (reply, error) {
	r, err := s.record(d, s.headers)
	if err != nil {
		return reply{}, task.Permanent(err)
	}
	return reply{}, s.producer.Produce(ctx, r)
}

func (s *kafkaSender) Render(d *delivery) (string, error) {
	r, err := s.record(d, s.headers.masked())
	if err == nil {
		err = kafka.CheckTopic(r.Topic)
	}
	if err != nil {
		return "", err
	}
	head := "PRODUCE to Kafka at " + strings.Join(s.cfg.Brokers, ",") + showField("topic", r.Topic)
	if r.Key != nil {
		head += showField("key", string(r.Key))
	}
	for _, h := range r.Headers {
		head += showField("header "+h.Key, string(h.Value))
	}
	return withBody(head, r.Value), nil
}
