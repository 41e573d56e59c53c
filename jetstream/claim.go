package jetstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall/task"
)

const (
	// retryPoll is how often a task looks for dead messages that were given fresh attempts.
	retryPoll = 500 * time.Millisecond
	// fetchGrace lets messages that are on their way arrive at a stop, so that they go back at once.
	fetchGrace = 250 * time.Millisecond

	// A message is a suspect after this many lapses in a row, and runs alone.
	suspectAfter = 3
	// It is dead after this many lapses while alone.
	loneCrashes = 3
)

var errCrashes = fmt.Errorf("the process died %d times while handling this message alone", loneCrashes)

type session[T any] struct {
	*binding
	leases     *leases
	retriesDue atomic.Bool // look for retried messages now

	// Used only by Claim, and by Close after it.
	retriesPolled time.Time
	recentSize    int
	suspects      []*receipt
}

// A receipt is one delivery of a message.
type receipt struct {
	message    Message
	reply      string
	deliveries uint64
	// revived is the place in the side stream of the retry record that was
	// delivered, or 0 if this is the message itself.
	revived uint64
	note    note
	noted   bool // the side stream holds a note
	gone    bool // a revived message whose data is gone, because it is done
	state   state

	claim *claim
	until time.Time // when the lease ends, once it is renewed no more; guarded by leases.mu
}

type state int

const (
	unsettled state = iota
	settled
	superseded // the lease lapsed first, so the message comes again
)

func (r *receipt) lapses() uint64 { return r.deliveries - 1 - min(r.note.Deliveries, r.deliveries-1) }

// Claim implements [task.Session].
func (s *session[T]) Claim(ctx context.Context, demand task.Demand) (claimed task.Claimed[T], err error) {
	if demand.Alone {
		return s.claimSuspect(ctx)
	}
	if err := s.connected(); err != nil {
		return claimed, err
	}

	asked := time.Now()
	receipts, err := s.fetch(ctx, demand)
	s.leases.hold(receipts, asked)
	// A stop does not cut this short: a message with no history cannot be handed back.
	recallCtx, cancel := afterGrace(ctx)
	defer cancel()
	recalled := inParallel(recallCtx, receipts, s.recall)
	var done []task.Result
	for i, r := range receipts {
		switch {
		case recalled[i] != nil:
			s.leases.release(r)
			err = cmp.Or(err, recalled[i])
		case r.gone:
			done = append(done, task.Result{Receipt: r, Outcome: task.Done})
		case r.note.Alone < loneCrashes && (r.note.Alone > 0 || r.lapses() >= suspectAfter):
			s.suspects = append(s.suspects, r)
		default:
			claimed.Deliveries = append(claimed.Deliveries, s.deliver(r))
		}
	}
	s.settleOrDrop(ctx, done)
	claimed.Suspect = len(s.suspects) > 0
	limit := lowAckLimit(s.consumer)
	atLimit := limit > 0 && s.leases.count() >= limit
	claimed.More = len(receipts) > 0 || atLimit
	if demand.Verify && len(receipts) == 0 && err == nil {
		var pending int64
		pending, _, err = s.pending(ctx)
		claimed.Drained = err == nil && pending == 0
	}
	return claimed, err
}

// afterGrace returns a context that ends a moment after ctx does.
func afterGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(fetchGrace, cancel) })
	return late, func() { stop(); cancel() }
}

// fetch takes retried dead messages first, and then the stream's own.
func (s *session[T]) fetch(ctx context.Context, demand task.Demand) (receipts []*receipt, err error) {
	// A pull cannot bound both its count and its bytes, so go by recent sizes.
	room := min(demand.Max, max(1, demand.Bytes/max(1, s.recentSize)))
	if s.retriesDue.Swap(false) || time.Since(s.retriesPolled) > retryPoll {
		s.retriesPolled = time.Now()
		if receipts, err = pull(ctx, s.side.retries, room, revive); len(receipts) > 0 {
			s.retriesDue.Store(true)
		}
		if err != nil || len(receipts) == room {
			return receipts, err
		}
	}
	room -= len(receipts)
	if limit := lowAckLimit(s.consumer); limit > 0 {
		room = min(room, max(1, limit-s.leases.count()))
	}
	own, err := pull(ctx, s.consumer, room, func(*receipt) error { return nil })
	if len(own) > 0 {
		s.recentSize /= 2
	}
	for _, r := range own {
		s.recentSize = max(s.recentSize, len(r.message.Data))
	}
	return append(receipts, own...), err
}

// pull takes up to n messages that are ready now.
func pull(ctx context.Context, consumer natsjs.Consumer, n int, adapt func(*receipt) error) (receipts []*receipt, err error) {
	info := consumer.CachedInfo()
	defer func() {
		if errors.Is(err, nats.ErrNoResponders) {
			err = errors.New("it has no leader, or was deleted")
		}
		if err != nil {
			err = fmt.Errorf("consumer %s of stream %s: %w", info.Name, info.Stream, err)
		}
	}()
	batch, err := request(consumer, min(n, cmp.Or(info.Config.MaxRequestBatch, n)))
	if err != nil {
		return nil, err
	}
	ctx, cancel := afterGrace(ctx)
	defer cancel()
	for messages := batch.Messages(); ; {
		select {
		case <-ctx.Done():
			return receipts, ctx.Err()
		case msg, ok := <-messages:
			if !ok {
				return receipts, batch.Error()
			}
			meta, err := msg.Metadata()
			if err != nil {
				return receipts, err
			}
			r := &receipt{reply: msg.Reply(), deliveries: max(meta.NumDelivered, 1), message: Message{
				Subject: msg.Subject(), Header: msg.Headers(), Data: msg.Data(), Sequence: meta.Sequence.Stream, Time: meta.Timestamp,
			}}
			if err := adapt(r); err != nil {
				return receipts, err
			}
			receipts = append(receipts, r)
		}
	}
}

// request asks for n messages. The server never ends a request that max_ack_pending holds
// up, and the client waits a second for it. So under a low limit the request expires instead.
func request(consumer natsjs.Consumer, n int) (natsjs.MessageBatch, error) {
	if lowAckLimit(consumer) == 0 {
		return consumer.FetchNoWait(n)
	}
	// A request for one message ends as soon as that comes, so it can afford to wait for an acknowledgement.
	wait := 20 * time.Millisecond
	if n == 1 {
		wait = fetchGrace / 2
	}
	return consumer.Fetch(n, natsjs.FetchMaxWait(min(wait, cmp.Or(consumer.CachedInfo().Config.MaxRequestExpires, wait))))
}

// revive turns the delivery of a retry record into one of the message it describes.
func revive(r *receipt) error {
	var o obituary
	if err := json.Unmarshal(r.message.Data, &o); err != nil {
		return fmt.Errorf("record %d is not lastcall's: %w", r.message.Sequence, err)
	}
	r.revived, r.message = r.message.Sequence, o.message()
	return nil
}

// recall returns the step that reads what the side stream holds about r, if it may hold anything.
func (s *session[T]) recall(r *receipt) step {
	if r.deliveries == 1 && r.revived == 0 {
		return nil
	}
	return func(ctx context.Context) error {
		if r.revived != 0 {
			record, err := s.side.get(ctx, kindData, r.message)
			if r.gone = record == nil; r.gone {
				return err
			}
			r.message.Data = record.Data
		}
		if r.deliveries == 1 {
			return nil
		}
		record, err := s.side.get(ctx, kindNote, r.message)
		if r.noted = record != nil; !r.noted {
			return err
		}
		return json.Unmarshal(record.Data, &r.note)
	}
}

// claimSuspect counts a lone run before it begins, since it may never end.
func (s *session[T]) claimSuspect(ctx context.Context) (claimed task.Claimed[T], err error) {
	s.suspects = slices.DeleteFunc(s.suspects, func(r *receipt) bool {
		lapsed := s.leases.lapsed(r)
		if lapsed {
			s.leases.release(r)
		}
		return lapsed
	})
	if len(s.suspects) == 0 {
		return claimed, nil
	}
	r := s.suspects[0]
	started := r.note
	started.Alone++
	r.noted = true
	if err := s.side.putJSON(ctx, kindNote, r.message, started); err != nil {
		return claimed, err
	}
	s.suspects = slices.Delete(s.suspects, 0, 1)
	claimed.Deliveries = append(claimed.Deliveries, s.deliver(r))
	return claimed, nil
}

func (s *session[T]) deliver(r *receipt) task.Delivery[T] {
	item, err := itemOf[T](s.side, r.message)
	item.Attempt += r.note.Attempts
	if r.note.Alone >= loneCrashes {
		err = errCrashes
	}
	return task.Delivery[T]{Item: item, Err: err, Receipt: r, Lease: r.claim.lease, Size: len(r.message.Data)}
}

// itemOf returns m as the item of a first attempt. The handler gets copies,
// because the original is kept if it dies.
func itemOf[T any](s *side, m Message) (task.Item[T], error) {
	item := task.Item[T]{ID: s.deliveryID(m), Key: strconv.FormatUint(m.Sequence, 10), Attempt: 1}
	switch value := any(&item.Value).(type) {
	case *Message:
		*value = m
		value.Data, value.Header = slices.Clone(m.Data), nats.Header(http.Header(m.Header).Clone())
	case *[]byte:
		*value = slices.Clone(m.Data)
	default:
		if err := json.Unmarshal(m.Data, value); err != nil {
			return item, fmt.Errorf("the message's data cannot be decoded: %w", err)
		}
	}
	return item, nil
}

// Close implements [task.Session].
func (s *session[T]) Close(ctx context.Context) error {
	defer s.leases.close()
	// A suspect's note stays as it is, so that it is a suspect to the next process too.
	var acks []ack
	for _, r := range s.suspects {
		if s.leases.release(r); !s.leases.lapsed(r) {
			acks = append(acks, ack{r.reply, "-NAK"})
		}
	}
	s.suspects = nil
	ctx, cancel := context.WithTimeout(ctx, fetchGrace)
	defer cancel()
	_, _ = sendAcks(s.js.Conn(), acks).wait(ctx) // failing that, they lapse
	return nil
}
