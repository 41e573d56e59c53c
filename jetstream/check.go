package jetstream

import (
	"context"
	"fmt"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall/task"
)

// Findings are what [Source.Check] learned.
type Findings[T any] struct {
	Backlog task.Backlog
	// Sample is the next new message as a handler would get it. It is nil if
	// there is none, or if the account may not read messages by their sequence.
	Sample *task.Item[T]
	// Advice lists what works but should be mended.
	Advice []string
}

// Check reports the faults that Open would, and what the named task has yet to
// handle. It creates and changes nothing.
func (s *Source[T]) Check(ctx context.Context, taskName string) (found Findings[T], err error) {
	b, err := s.connect(ctx, taskName, false)
	if err != nil {
		return found, err
	}
	if advice := b.ackLimitAdvice(); advice != "" {
		found.Advice = append(found.Advice, advice)
	}
	if found.Backlog, err = b.Backlog(ctx); err != nil || found.Backlog.Pending == 0 {
		return found, err
	}
	if m, ok := b.peek(ctx); ok {
		if item, err := itemOf[T](sideOf(b), m); err != nil {
			found.Advice = append(found.Advice, fmt.Sprintf("the next message, %s, would be dead at once: %v", item.Key, err))
		} else {
			found.Sample = &item
		}
	}
	return found, nil
}

// peek reads the first message that the consumer has not delivered, without taking it.
func (b *binding) peek(ctx context.Context) (Message, bool) {
	var delivered uint64
	if b.consumer != nil {
		delivered = b.consumer.CachedInfo().Delivered.Stream
	}
	m, err := b.stream.GetMsg(ctx, delivered+1, natsjs.WithGetMsgSubject(b.filter()))
	if err != nil {
		return Message{}, false
	}
	return Message{Subject: m.Subject, Header: m.Header, Data: m.Data, Sequence: m.Sequence, Time: m.Time}, true
}
