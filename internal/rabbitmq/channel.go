package rabbitmq

import (
	"context"
	"errors"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

var (
	errReturned = errors.New("returned")
	errNacked   = errors.New("nacked")
)

// A channel publishes with confirms. It is safe for concurrent use.
type channel struct {
	amqp *amqp.Channel
	// closure waits for the reason why the channel was closed.
	closure func() error
	// turn is held while a message is written.
	turn chan struct{}

	mu sync.Mutex // It guards all below.
	// returns has room for every unconfirmed message, because the client drops a return that has to wait.
	returns chan amqp.Return
	flights map[*flight]struct{}
}

// A flight is a message that awaits its confirm.
type flight struct {
	id       string
	returned bool
}

// openChannel opens a channel for up to room calls of publish at a time.
func openChannel(conn *amqp.Connection, room int) (*channel, error) {
	ch, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	c := &channel{
		amqp: ch, turn: make(chan struct{}, 1), flights: map[*flight]struct{}{},
		returns: ch.NotifyReturn(make(chan amqp.Return, room)),
		closure: sync.OnceValue(func() error {
			if reason := <-closed; reason != nil {
				return reason
			}
			return amqp.ErrClosed
		}),
	}
	return c, ch.Confirm(false)
}

// publish returns nil once the broker has routed and confirmed m. The context only keeps m from
// being written: after that, publish waits until the broker answers or the channel closes.
func (c *channel) publish(ctx context.Context, m Message) error {
	f := &flight{id: m.ID}
	c.mu.Lock()
	c.flights[f] = struct{}{}
	c.mu.Unlock()

	confirm, err := c.write(ctx, m)
	acked := err == nil && confirm.Wait()
	returned := c.land(f)
	switch {
	case returned:
		return errReturned
	case acked:
		return nil
	case c.amqp.IsClosed():
		return c.closure()
	case err != nil:
		return err
	}
	return errNacked
}

func (c *channel) write(ctx context.Context, m Message) (*amqp.DeferredConfirmation, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil { // The turn may have been free as well.
		return nil, context.Cause(ctx)
	}
	return c.amqp.PublishWithDeferredConfirm(m.Exchange, m.RoutingKey, true, false, m.publishing())
}

// land ends f, and reports whether its message came back. The broker confirms an unroutable
// message too, but returns it first. A return has no number, so it counts for every flight with its id.
func (c *channel) land(f *flight) (returned bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.returns) > 0 {
		back := <-c.returns
		for other := range c.flights {
			other.returned = other.returned || other.id == back.MessageId
		}
	}
	delete(c.flights, f)
	return f.returned
}
