package rabbitmq

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// maxUnconfirmed bounds the messages that await a confirm, those that nobody waits for included.
	maxUnconfirmed = 1024
	// maxAlone bounds the channels that carry one message each.
	maxAlone = 16
	// goodbye bounds the wait for the broker to acknowledge a close, which only keeps a warning out of its log.
	goodbye = 200 * time.Millisecond
)

// A connection is safe for concurrent use. Once it has broken, it stays so.
type connection struct {
	amqp   *amqp.Connection
	socket net.Conn
	// lateAnswer is how long an answer that nobody waits for may still take.
	lateAnswer time.Duration
	// blocked is the broker's reason, while it blocks publishers.
	blocked atomic.Pointer[string]
	// calls and alone are semaphores. Each goroutine of call holds a place in calls.
	calls, alone chan struct{}
	// broken is closed when watch has ended.
	broken chan struct{}

	mu     sync.Mutex // It guards shared.
	shared *channel
}

func newConnection(conn *amqp.Connection, socket net.Conn, lateAnswer time.Duration, log *slog.Logger) *connection {
	spare := max(int(conn.Config.ChannelMax)-1, 1) // The shared channel takes one.
	c := &connection{
		amqp: conn, socket: socket, lateAnswer: lateAnswer, broken: make(chan struct{}),
		calls: make(chan struct{}, maxUnconfirmed), alone: make(chan struct{}, min(spare, maxAlone)),
	}
	go c.watch(conn.NotifyBlocked(make(chan amqp.Blocking, 8)), conn.NotifyClose(make(chan *amqp.Error, 1)), log)
	return c
}

func (c *connection) watch(blocks <-chan amqp.Blocking, closed <-chan *amqp.Error, log *slog.Logger) {
	defer close(c.broken)
	// The client cannot finish closing while one of its writes is stuck.
	defer c.socket.Close()
	for {
		select {
		case <-closed:
			return
		case block, open := <-blocks:
			switch {
			case !open:
				return
			case block.Active:
				c.blocked.Store(&block.Reason)
				log.Warn("RabbitMQ blocks publishers", "reason", block.Reason)
			default:
				c.blocked.Store(nil)
				log.Info("RabbitMQ takes messages again")
			}
		}
	}
}

// blockage returns an error while the broker blocks publishers.
func (c *connection) blockage() error {
	if reason := c.blocked.Load(); reason != nil {
		return fmt.Errorf("the broker blocks publishers: %s", *reason)
	}
	return nil
}

// call runs do, and stops waiting for it when ctx ends. The client's own calls heed no context.
func (c *connection) call(ctx context.Context, do func() error) error {
	select {
	case c.calls <- struct{}{}:
	case <-c.broken:
		return amqp.ErrClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	result := make(chan error, 1)
	go func() {
		err := do()
		<-c.calls
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		c.awaitLate(result)
		return context.Cause(ctx)
	}
}

// awaitLate breaks the connection if result stays away for no known reason, so that lost confirms cannot fill calls.
func (c *connection) awaitLate(result <-chan error) {
	time.AfterFunc(c.lateAnswer, func() {
		if len(result) == 0 && c.blockage() == nil {
			_ = c.socket.Close()
		}
	})
}

// publish sends m on the channel that all messages share. The broker refuses a message by closing its channel,
// and does not say which it meant. Each that was unconfirmed then goes again on a channel of its own.
func (c *connection) publish(ctx context.Context, m Message) error {
	return c.call(ctx, func() error {
		shared, err := c.sharedChannel()
		if err != nil {
			return err
		}
		if err = shared.publish(ctx, m); refusalIn(err) == nil || c.amqp.IsClosed() {
			return err
		}
		return c.withChannel(ctx, func(own *channel) error { return own.publish(ctx, m) })
	})
}

func (c *connection) sharedChannel() (*channel, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shared == nil || c.shared.amqp.IsClosed() {
		opened, err := openChannel(c.amqp, maxUnconfirmed)
		if err != nil {
			return nil, err
		}
		c.shared = opened
	}
	return c.shared, nil
}

// withChannel gives use a channel of its own. It must be run through call.
func (c *connection) withChannel(ctx context.Context, use func(*channel) error) error {
	select {
	case c.alone <- struct{}{}:
		defer func() { <-c.alone }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	own, err := openChannel(c.amqp, 1)
	if err != nil {
		return err
	}
	defer own.amqp.Close()
	return use(own)
}

// close returns when the connection's goroutines have ended. Calls that are under way fail.
func (c *connection) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, goodbye)
	defer cancel()
	if c.blockage() != nil || len(c.calls) > 0 {
		cancel() // The broker is not answering.
	}
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	_ = c.amqp.Close() // Nothing that was confirmed depends on it.
	<-c.broken
	for range cap(c.calls) {
		c.calls <- struct{}{}
	}
}
