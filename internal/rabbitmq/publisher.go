// Package rabbitmq publishes messages, and waits for the broker to confirm each.
// No error that it returns holds a password.
//
// A [Publisher] keeps one connection, and replaces it when it breaks. The connection
// follows the broker's alarms, and its channels pair messages with their returns and confirms.
package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

// A Publisher is safe for concurrent use.
type Publisher struct {
	cfg     Config
	current atomic.Pointer[connection]
	// closed ends when Close is called.
	closed    context.Context
	setClosed context.CancelFunc

	// dialling is a lock that can be waited for with a context. It guards all below, and changes to current.
	dialling chan struct{}
	failure  error
	failedAt time.Time
}

// Dial connects. A fault in the config is a *lastcall.ConfigError for the field url or tls. Any other error may pass.
func Dial(ctx context.Context, cfg Config) (*Publisher, error) {
	p := &Publisher{cfg: cfg, dialling: make(chan struct{}, 1)}
	p.closed, p.setClosed = context.WithCancel(context.WithoutCancel(ctx))
	if _, err := p.connect(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// connect returns a connection that is not known to be broken. Callers that wait for one dial share its outcome.
func (p *Publisher) connect(ctx context.Context) (*connection, error) {
	if c := p.current.Load(); c != nil && !c.amqp.IsClosed() {
		return c, nil
	}
	asked := time.Now()
	select {
	case p.dialling <- struct{}{}:
		defer func() { <-p.dialling }()
	case <-ctx.Done():
		return nil, fmt.Errorf("cannot reach RabbitMQ at %v: %w", p.cfg.Address, context.Cause(ctx))
	}
	switch c := p.current.Load(); {
	case p.closed.Err() != nil:
		return nil, errors.New("the connection to RabbitMQ has been closed")
	case c != nil && !c.amqp.IsClosed():
		return c, nil
	case p.failedAt.After(asked):
		return nil, p.failure
	}
	p.drop(ctx)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.closed, cancel)()
	conn, socket, err := dial(ctx, p.cfg)
	if err != nil {
		if !errors.Is(ctx.Err(), context.Canceled) { // That one caller left says nothing of the broker.
			p.failure, p.failedAt = err, time.Now()
		}
		return nil, err
	}
	c := newConnection(conn, socket, p.cfg.Timeout, lastcall.Logger(ctx).With("address", p.cfg.Address.String()))
	p.current.Store(c)
	return c, nil
}

func (p *Publisher) drop(ctx context.Context) {
	if c := p.current.Swap(nil); c != nil {
		c.close(ctx)
	}
}

// Close drops the connection for good. It waits for no confirm, and for the broker's goodbye only while ctx lasts.
func (p *Publisher) Close(ctx context.Context) {
	p.setClosed()
	p.dialling <- struct{}{}
	defer func() { <-p.dialling }()
	p.drop(ctx)
}

// Publish returns nil once the broker has confirmed that its queues hold m. Its error is a task handler's.
func (p *Publisher) Publish(ctx context.Context, m Message) error {
	c, err := p.connect(ctx)
	if refused, ok := errors.AsType[*lastcall.ConfigError](err); ok {
		// The same config worked before, so the broker has changed, and may change back.
		err = errors.New(refused.Problem)
	}
	if err != nil {
		return task.Unavailable(err)
	}
	if err := m.fit(c.amqp.Config.FrameSize); err != nil {
		return task.Permanent(err)
	}
	if err = c.blockage(); err == nil {
		err = c.publish(ctx, m)
	}
	if err == nil {
		return nil
	}
	return p.verdict(m, cmp.Or(blockageBehind(ctx, c), err))
}

// blockageBehind returns the blockage that used up the time of ctx, if there is one.
func blockageBehind(ctx context.Context, c *connection) error {
	if ctx.Err() == nil {
		return nil
	}
	return c.blockage()
}

// verdict says why m was not confirmed, and whose trouble that is.
func (p *Publisher) verdict(m Message, err error) error {
	refusal := refusalIn(err)
	switch {
	case errors.Is(err, errReturned) && m.Exchange == "":
		return fmt.Errorf("RabbitMQ returned the message: there is no queue %q", m.RoutingKey)
	case errors.Is(err, errReturned):
		return fmt.Errorf("RabbitMQ returned the message: no queue is bound to the exchange %q for the routing key %q", m.Exchange, m.RoutingKey)
	case errors.Is(err, errNacked):
		return task.Unavailable(fmt.Errorf("RabbitMQ did not take the message: a queue for the routing key %q is full, or has failed", m.RoutingKey))
	case refusal == nil || !refusal.Recover:
		return task.Unavailable(fmt.Errorf("no confirm from RabbitMQ at %v: %w", p.cfg.Address, err))
	case refusal.Code == amqp.PreconditionFailed && strings.Contains(refusal.Reason, "message size"):
		return task.Permanent(fmt.Errorf("the message is too large for RabbitMQ (max_message_size): %s", refusal.Reason))
	}
	return fmt.Errorf("RabbitMQ refused the message: %s", refusal.Reason)
}

// Lacks reports whether the exchange is surely not there. For the default exchange, whose name
// is empty, it looks for the queue instead. An account that may not look gets false.
func (p *Publisher) Lacks(ctx context.Context, exchange, queue string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	c, err := p.connect(ctx)
	if err != nil {
		return false, err
	}
	err = c.call(ctx, func() error {
		return c.withChannel(ctx, func(own *channel) error {
			if exchange != "" {
				return own.amqp.ExchangeDeclarePassive(exchange, amqp.ExchangeDirect, false, false, false, false, nil)
			}
			_, err := own.amqp.QueueDeclarePassive(queue, false, false, false, false, nil)
			return err
		})
	})
	switch refusal := refusalIn(err); {
	case err == nil:
		return false, nil
	case refusal == nil || !refusal.Recover, strings.Contains(refusal.Reason, "is down"):
		return false, fmt.Errorf("RabbitMQ at %v: %w", p.cfg.Address, err)
	default:
		return refusal.Code == amqp.NotFound, nil
	}
}
