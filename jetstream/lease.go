package jetstream

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lastcall/lastcall/internal/lease"
)

var errLeaseLost = errors.New("the lease could not be renewed, so the message may go to another process")

// A claim is the messages that share one lease.
type claim struct {
	lease *lease.Context
	held  map[*receipt]struct{} // guarded by leases.mu
}

// leases tells the server that held messages are in progress, and cancels their
// handlers just before it would give them to someone else.
type leases struct {
	conn *nats.Conn
	term time.Duration // a little under the consumer's AckWait
	stop context.CancelFunc
	done chan struct{}

	// mu is held while heartbeats are sent: one that came after a delayed
	// negative acknowledgement would replace its delay.
	mu   sync.Mutex
	live map[*claim]struct{}
}

func keepLeases(conn *nats.Conn, ackWait time.Duration) *leases {
	ctx, stop := context.WithCancel(context.Background())
	k := &leases{conn: conn, term: ackWait - ackWait/10, stop: stop, done: make(chan struct{}), live: map[*claim]struct{}{}}
	go func() {
		defer close(k.done)
		ticker := time.NewTicker(ackWait / 5)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				k.renew(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	return k
}

func (k *leases) close() {
	k.stop()
	<-k.done
	k.mu.Lock()
	defer k.mu.Unlock()
	for c := range k.live {
		c.lease.End()
	}
	clear(k.live)
}

// hold begins a lease on messages that were asked for at since.
func (k *leases) hold(receipts []*receipt, since time.Time) {
	if len(receipts) == 0 {
		return
	}
	c := &claim{lease: lease.New(since.Add(k.term), errLeaseLost), held: make(map[*receipt]struct{}, len(receipts))}
	for _, r := range receipts {
		r.claim, c.held[r] = c, struct{}{}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.live[c] = struct{}{}
}

// release stops renewing r. It may be repeated.
func (k *leases) release(r *receipt) {
	k.mu.Lock()
	defer k.mu.Unlock()
	c := r.claim
	if _, held := c.held[r]; !held {
		return
	}
	r.until = c.lease.Until()
	if delete(c.held, r); len(c.held) == 0 {
		c.lease.End()
		delete(k.live, c)
	}
}

// count returns how many messages are held.
func (k *leases) count() (n int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for c := range k.live {
		n += len(c.held)
	}
	return n
}

// lapsed reports whether r may belong to someone else by now.
func (k *leases) lapsed(r *receipt) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if r.until.IsZero() {
		return r.claim.lease.Err() != nil
	}
	return time.Now().After(r.until)
}

func (k *leases) renew(ctx context.Context) {
	began := time.Now()
	var beats []ack
	var owners []*claim
	k.mu.Lock()
	for c := range k.live {
		if c.lease.Err() == nil {
			for r := range c.held {
				beats, owners = append(beats, ack{r.reply, "+WPI"}), append(owners, c)
			}
		}
	}
	sent := sendAcks(k.conn, beats)
	k.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, k.term/2)
	defer cancel()
	confirmed, _ := sent.wait(ctx) // the next round tries again, until the timer ends the lease
	missed := map[*claim]bool{}
	for i, c := range owners {
		missed[c] = missed[c] || !confirmed[i]
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for c, miss := range missed {
		if !miss && c.lease.Err() == nil {
			c.lease.Extend(began.Add(k.term))
		}
	}
}

// An ack is one of JetStream's acknowledgements, for a message's reply subject.
// The client can confirm only a positive one, and only one at a time.
type ack struct{ subject, body string }

// sentAcks are acknowledgements that await the server's replies.
type sentAcks struct {
	count   int
	replies *nats.Subscription
	err     error
}

func sendAcks(conn *nats.Conn, acks []ack) sentAcks {
	sent := sentAcks{count: len(acks)}
	if len(acks) == 0 {
		return sent
	}
	inbox := conn.NewInbox() + "."
	sent.replies, sent.err = conn.SubscribeSync(inbox + "*")
	for i := 0; i < len(acks) && sent.err == nil; i++ {
		sent.err = conn.PublishRequest(acks[i].subject, inbox+strconv.Itoa(i), []byte(acks[i].body))
	}
	return sent
}

// wait says which acknowledgements the server confirmed. With no error, all were.
func (s sentAcks) wait(ctx context.Context) (confirmed []bool, err error) {
	confirmed = make([]bool, s.count)
	if s.replies != nil {
		defer s.replies.Unsubscribe() //nolint:errcheck // fails only when the connection is closed
	}
	if s.err != nil {
		return confirmed, s.err
	}
	for left := s.count; left > 0; {
		reply, err := s.replies.NextMsgWithContext(ctx)
		if err != nil {
			return confirmed, err
		}
		i, err := strconv.Atoi(reply.Subject[strings.LastIndexByte(reply.Subject, '.')+1:])
		if err == nil && i >= 0 && i < s.count && !confirmed[i] {
			confirmed[i] = true
			left--
		}
	}
	return confirmed, nil
}
