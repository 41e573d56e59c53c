// Package kafka produces records, and waits until all in-sync replicas have each.
// No error that it returns holds a password.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/tlsfiles"
	"github.com/lastcall/lastcall/task"
)

// A Producer is safe for concurrent use.
type Producer struct {
	cfg   Config
	dials dialLog

	current atomic.Pointer[session]
	mu      sync.Mutex // It guards closed, and changes to current.
	closed  bool
}

// Dial connects. A fault in the config is a *lastcall.ConfigError for the field sasl or tls. Any other error may pass.
func Dial(ctx context.Context, cfg Config) (*Producer, error) {
	p := &Producer{cfg: cfg}
	if err := p.renew(nil); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := p.current.Load().batching.Ping(ctx); err != nil {
		p.Close()
		return nil, p.explain(err)
	}
	return p, nil
}

// renew replaces old with a new session, unless another caller has done so.
func (p *Producer) renew(old *session) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.current.Load() != old {
		return nil
	}
	fresh, err := newSession(append(p.cfg.options(), kgo.WithHooks(&p.dials)))
	if err != nil {
		return err
	}
	p.current.Store(fresh)
	if old != nil {
		old.close()
	}
	return nil
}

// Close drops the connections for good. Records that await an answer fail.
func (p *Producer) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.closed = true
		p.current.Load().close()
	}
}

// Produce returns nil once the topic's in-sync replicas have r. Its error is a task handler's.
func (p *Producer) Produce(ctx context.Context, r Record) error {
	for {
		s := p.current.Load()
		err := s.topics.find(ctx, s.batching, r.Topic)
		if err == nil {
			err = s.produce(ctx, r)
			if spoils(err) {
				return p.verdict(r, errors.Join(err, p.renew(s)))
			}
		}
		if err == nil {
			return nil
		}
		// A record that was lost with its session goes again in the new one.
		if ctx.Err() != nil || p.current.Load() == s {
			return p.verdict(r, err)
		}
	}
}

// verdict says why r was not stored, and whose trouble that is.
func (p *Producer) verdict(r Record, err error) error {
	switch {
	case errors.Is(err, errNoTopicName):
		return task.Permanent(err)
	case isTooLarge(err):
		return task.Permanent(fmt.Errorf("the message, with a body of %d bytes, is too large for the Kafka topic %q (max.message.bytes)", len(r.Value), r.Topic))
	case isUnknownTopic(err):
		return fmt.Errorf("there is no Kafka topic %q: create it, since lastcall creates none", r.Topic)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("this account may not write to the Kafka topic %q: grant it Write there", r.Topic)
	case isInvalid(err):
		return fmt.Errorf("the Kafka topic %q refused the message: %w", r.Topic, err)
	}
	if failure := p.dials.recentFailure(); failure != nil && !strings.Contains(err.Error(), failure.Error()) {
		err = fmt.Errorf("%w; the last failure to connect: %w", err, failure)
	}
	return task.Unavailable(fmt.Errorf("no confirm from Kafka for the topic %q: %w", r.Topic, err))
}

// Lacks reports whether the topic is not there. Its error is like that of Dial, or a fault in the field topic.
func (p *Producer) Lacks(ctx context.Context, topic string) (bool, error) {
	s := p.current.Load()
	switch err := s.topics.find(ctx, s.batching, topic); {
	case err == nil || isUnknownTopic(err):
		return err != nil, nil
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return false, fault.New("topic", "this account may not use the topic %q: grant it Write there", topic)
	default:
		return false, p.explain(err)
	}
}

// Topics lists the topics that the account may see.
func (p *Producer) Topics(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	names, err := listTopics(ctx, p.current.Load().batching)
	if err != nil {
		return nil, p.explain(err)
	}
	return names, nil
}

// explain tells a fault in the config from an outage. Whatever is not surely the first is the second.
func (p *Producer) explain(err error) error {
	at := strings.Join(p.cfg.Brokers, ",")
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fault.New("sasl", "Kafka at %s refused the login: check the user and password", at)
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return fault.New("sasl", "Kafka at %s does not offer %s on this port: check the mechanism and the port", at, p.cfg.Mechanism)
	case tlsfiles.IsRefusal(err):
		return fault.New("tls", "Kafka at %s: %v; check ca, cert and key", at, err)
	}
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" {
		return fmt.Errorf("cannot reach Kafka at %s: %w; check the hosts and ports, and that a broker is running", at, err)
	}
	return fmt.Errorf("cannot talk to Kafka at %s: %w; check tls, and the user and password under sasl", at, err)
}

// A dialLog keeps the last failure to connect, which the client leaves out when a record runs out of time.
type dialLog struct{ last atomic.Pointer[dialFailure] }

type dialFailure struct {
	err error
	at  time.Time
}

// OnBrokerConnect implements [kgo.HookBrokerConnect].
func (l *dialLog) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		l.last.Store(&dialFailure{err, time.Now()})
	}
}

func (l *dialLog) recentFailure() error {
	if last := l.last.Load(); last != nil && time.Since(last.at) < patience {
		return last.err
	}
	return nil
}
