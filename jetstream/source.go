package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/task"
)

const (
	defaultLease = 10 * time.Second
	minLease     = 100 * time.Millisecond

	errCodeAckPendingLimit natsjs.ErrorCode = 10121
)

// Config says which messages a task takes. Only Stream is required.
type Config struct {
	// Stream names a stream that exists.
	Stream string
	// Consumer names the durable consumer. The default is the task's name. A
	// new one starts at the stream's first message. One that exists must pull,
	// with explicit acks and no limit on deliveries.
	Consumer string
	// Subject, which may hold wildcards, narrows a new consumer to the messages that match.
	Subject string
	// Lease is how long the messages of a killed process wait for another: the
	// consumer's AckWait. Handlers may run for longer. The default leaves an
	// existing consumer's alone, and gives a new one 10 s.
	Lease time.Duration
}

// Message is a message as the stream holds it.
type Message struct {
	Subject string
	Header  nats.Header
	Data    []byte
	// Sequence is its place in the stream.
	Sequence uint64
	// Time is when the stream stored it.
	Time time.Time
}

// Source is a stream as a task's source.
type Source[T any] struct {
	js  natsjs.JetStream
	cfg Config
}

// New returns a source whose items are of type T: [Message], []byte for the data
// alone, or any other type, into which the data is decoded as JSON. A message
// that cannot be decoded is dead.
//
// It starts nothing. Connect with nats.MaxReconnects(-1), so that the task
// outlives an outage, and close the connection only after the task has stopped.
func New[T any](js natsjs.JetStream, cfg Config) *Source[T] {
	return &Source[T]{js, cfg}
}

// Open implements [task.Source].
func (s *Source[T]) Open(ctx context.Context, opts task.OpenOptions) (task.Session[T], error) {
	b, err := s.connect(ctx, opts.Task, !opts.Inspect)
	if err != nil {
		return nil, err
	}
	if advice := b.ackLimitAdvice(); advice != "" && !opts.Inspect {
		cmp.Or(opts.Logger, lastcall.Logger(ctx)).Warn(advice)
	}
	return &session[T]{binding: b, leases: keepLeases(s.js.Conn(), b.lease)}, nil
}

func (s *Source[T]) connect(ctx context.Context, taskName string, create bool) (*binding, error) {
	cfg := s.cfg
	cfg.Consumer = cmp.Or(cfg.Consumer, taskName)
	if s.js == nil {
		return nil, fmt.Errorf("%w: jetstream.New was given no client", lastcall.ErrConfig)
	}
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	var b *binding
	err := persist(ctx, func(ctx context.Context) (err error) {
		b, err = bind(ctx, s.js, cfg, create)
		return err
	})
	if err != nil && !errors.Is(err, lastcall.ErrConfig) {
		err = fmt.Errorf("opening stream %s: %w", cfg.Stream, err)
	}
	return b, err
}

func (c Config) validate() error {
	var faults fault.List
	for _, f := range [][2]string{{"Stream", c.Stream}, {"Consumer", c.Consumer}} {
		if f[1] == "" || strings.ContainsAny(f[1], ` .*>/\`) || strings.ContainsFunc(f[1], unicode.IsControl) {
			faults.Add(f[0], `%q cannot name a %s: give a name with no space and none of . * > / \`, f[1], strings.ToLower(f[0]))
		}
	}
	if c.Subject != "" && (strings.ContainsFunc(c.Subject, unicode.IsSpace) || slices.Contains(strings.Split(c.Subject, "."), "")) {
		faults.Add("Subject", "%q is not a subject: write words joined by dots, like orders.*", c.Subject)
	}
	if c.Lease != 0 && c.Lease < minLease {
		faults.Add("Lease", "%v is too short: give at least %v", c.Lease, minLease)
	}
	return faults.Err()
}

// A binding holds a task's handles on the server.
type binding struct {
	js       natsjs.JetStream
	cfg      Config
	stream   natsjs.Stream
	lease    time.Duration
	consumer natsjs.Consumer // these two are nil when inspecting a task that never ran
	side     *side
}

// bind finds the consumer and the side stream, and may create them.
func bind(ctx context.Context, js natsjs.JetStream, cfg Config, create bool) (*binding, error) {
	b := &binding{js: js, cfg: cfg, lease: cmp.Or(cfg.Lease, defaultLease)}
	var err error
	switch b.stream, err = js.Stream(ctx, cfg.Stream); {
	case errors.Is(err, natsjs.ErrStreamNotFound):
		return nil, fault.New("Stream", "there is no stream %q: correct the name, or run: nats stream add %s", cfg.Stream, cfg.Stream)
	case errors.Is(err, nats.ErrNoResponders):
		// A server that is still starting, or a leaf node that has yet to reach its hub, is silent too.
		return nil, fmt.Errorf("JetStream does not answer (%w): it may still be starting; if it is off, start nats-server with -js", err)
	case isDisabled(err):
		return nil, fault.New("Stream", "JetStream is off for this server or account: start nats-server with -js")
	case err != nil:
		return nil, err
	case b.stream.CachedInfo().Config.ConsumerLimits.InactiveThreshold > 0:
		return nil, fault.New("Stream", "%q has the server delete inactive consumers, which would forget what is done: remove that consumer limit", cfg.Stream)
	}

	switch b.consumer, err = b.stream.Consumer(ctx, cfg.Consumer); {
	case errors.Is(err, natsjs.ErrNotPullConsumer):
		return nil, fault.New("Consumer", "%q is a push consumer: name a pull consumer, or a new one", cfg.Consumer)
	case errors.Is(err, natsjs.ErrConsumerNotFound) && create:
		err = b.createConsumer(ctx)
	case errors.Is(err, natsjs.ErrConsumerNotFound):
		b.consumer, err = nil, nil
	case err == nil:
		err = b.adoptConsumer(ctx, create)
	}
	if err != nil {
		return nil, err
	}
	b.side, err = openSide(ctx, b, create)
	return b, err
}

func (b *binding) createConsumer(ctx context.Context) (err error) {
	b.consumer, err = putConsumer(ctx, b.stream, b.cfg.Consumer, b.cfg.Subject, b.lease)
	if err != nil && apiCode(err) != 0 && !isOutage(err) {
		return fault.New("Consumer", "the server would not create consumer %q: %v", b.cfg.Consumer, err)
	}
	return err
}

func putConsumer(ctx context.Context, stream natsjs.Stream, name, subject string, lease time.Duration) (natsjs.Consumer, error) {
	// A message that waits for a retry is unacknowledged, so under a limit a
	// run of failures would block the healthy messages behind it.
	cfg := natsjs.ConsumerConfig{Durable: name, FilterSubject: subject, AckWait: lease, MaxAckPending: -1}
	consumer, err := stream.CreateOrUpdateConsumer(ctx, cfg)
	if apiCode(err) == errCodeAckPendingLimit {
		cfg.MaxAckPending = 0 // the account's limit
		return stream.CreateOrUpdateConsumer(ctx, cfg)
	}
	return consumer, err
}

// lowAckLimit returns the consumer's max_ack_pending if that is under the server's default, or else 0.
func lowAckLimit(consumer natsjs.Consumer) int {
	const serverDefault = 1000
	if limit := consumer.CachedInfo().Config.MaxAckPending; limit > 0 && limit < serverDefault {
		return limit
	}
	return 0
}

// ackLimitAdvice returns "" unless the consumer exists and has a low limit on unacknowledged messages.
func (b *binding) ackLimitAdvice() string {
	if b.consumer == nil || lowAckLimit(b.consumer) == 0 {
		return ""
	}
	return fmt.Sprintf("consumer %q has max_ack_pending %d, so no more messages than that run or wait for a retry at once, in all processes together; "+
		"to lift the limit, run: nats consumer edit %[3]s %[1]s --max-pending=-1", b.cfg.Consumer, lowAckLimit(b.consumer), b.cfg.Stream)
}

// adoptConsumer refuses the settings under which the server would drop messages.
func (b *binding) adoptConsumer(ctx context.Context, update bool) (err error) {
	have := b.consumer.CachedInfo().Config
	var faults fault.List
	refuse := func(bad bool, problem string) {
		faults.AddIf(bad, "Consumer", "%q %s: change it, or name a new consumer", b.cfg.Consumer, problem)
	}
	refuse(have.AckPolicy != natsjs.AckExplicitPolicy, "does not use explicit acks, so a kill would lose messages")
	refuse(have.MaxDeliver > 0, "has a limit on deliveries, past which the server would drop a message unseen; it must be -1")
	refuse(len(have.BackOff) > 0, "has a backoff, which would override the lease")
	refuse(have.InactiveThreshold > 0, "has an inactive threshold, after which the server would delete it and forget what is done")
	refuse(have.HeadersOnly, "delivers only headers")
	if b.cfg.Subject != "" && have.FilterSubject != b.cfg.Subject {
		faults.Add("Subject", "consumer %q exists with the filter %q: use that, or name a new consumer", b.cfg.Consumer, have.FilterSubject)
	}
	b.lease = cmp.Or(b.cfg.Lease, have.AckWait)
	if len(faults) > 0 || !update || have.AckWait == b.lease {
		return faults.Err()
	}
	have.AckWait = b.lease
	b.consumer, err = b.stream.CreateOrUpdateConsumer(ctx, have)
	return err
}
