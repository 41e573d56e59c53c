package jetstream

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

var errLeaseLost = errors.New("the lease could not be renewed, so the message may go to another process")

// A lease covers the messages of one claim.
type lease struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	// Guarded by leases.mu.
	until time.Time
	timer *time.Timer // cancels ctx at until
	held  map[*receipt]struct{}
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
	live map[*lease]struct{}
}

func keepLeases(conn *nats.Conn, ackWait time.Duration) *leases {
	ctx, stop := context.WithCancel(context.Background())
	k := &leases{conn: conn, term: ackWait - ackWait/10, stop: stop, done: make(chan struct{}), live: map[*lease]struct{}{}}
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
	for l := range k.live {
		l.timer.Stop()
		l.cancel(errLeaseLost)
	}
	clear(k.live)
}

// hold begins a lease on messages that were asked for at since.
func (k *leases) hold(receipts []*receipt, since time.Time) {
	if len(receipts) == 0 {
		return
	}
	l := &lease{until: since.Add(k.term), held: make(map[*receipt]struct{}, len(receipts))}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.timer = time.AfterFunc(time.Until(l.until), func() { l.cancel(errLeaseLost) })
	for _, r := range receipts {
		r.lease, l.held[r] = l, struct{}{}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.live[l] = struct{}{}
}

// release stops renewing r. It may be repeated.
func (k *leases) release(r *receipt) {
	k.mu.Lock()
	defer k.mu.Unlock()
	l := r.lease
	if _, held := l.held[r]; !held {
		return
	}
	r.until = l.until
	if delete(l.held, r); len(l.held) == 0 {
		l.timer.Stop()
		delete(k.live, l)
	}
}

// lapsed reports whether r may belong to someone else by now.
func (k *leases) lapsed(r *receipt) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	until := r.until
	if until.IsZero() {
		until = r.lease.until
	}
	return r.lease.ctx.Err() != nil || time.Now().After(until)
}

func (k *leases) renew(ctx context.Context) {
	began := time.Now()
	var beats []ack
	var owners []*lease
	k.mu.Lock()
	for l := range k.live {
		if began.Before(l.until) {
			for r := range l.held {
				beats, owners = append(beats, ack{r.reply, "+WPI"}), append(owners, l)
			}
		}
	}
	sent := sendAcks(k.conn, beats)
	k.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, k.term/2)
	defer cancel()
	confirmed, _ := sent.wait(ctx) // the next round tries again, until the timer ends the lease
	missed := map[*lease]bool{}
	for i, l := range owners {
		missed[l] = missed[l] || !confirmed[i]
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for l, miss := range missed {
		if !miss && l.timer.Stop() {
			l.until = began.Add(k.term)
			l.timer.Reset(time.Until(l.until))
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
