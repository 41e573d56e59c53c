package jetstream

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall/task"
)

const (
	// A server drops a connection whose protocol line passes 4 KiB.
	maxSubject = 2048

	errCodeMessageTooLarge natsjs.ErrorCode = 10054
)

// Publish returns a task handler that publishes the message made for each item
// and waits until the stream has stored it. With a table as the source, that is
// an outbox relay.
//
// The delivery id is the message id, so the stream drops a repeat that comes
// within its duplicate window. A lost connection or leader is waited for, up to
// 15 seconds, and is then reported with [task.Unavailable]. A message that is
// too large, or whose subject is invalid, is dead at once.
func Publish[T any](js natsjs.JetStream, message func(task.Item[T]) (*nats.Msg, error)) func(context.Context, task.Item[T]) error {
	return func(ctx context.Context, item task.Item[T]) error {
		made, err := message(item)
		if err != nil {
			return err
		}
		if len(made.Subject) > maxSubject {
			return task.Permanent(fmt.Errorf("the subject has %d bytes, and the limit is %d", len(made.Subject), maxSubject))
		}
		msg := nats.NewMsg(made.Subject)
		msg.Data = made.Data
		maps.Copy(msg.Header, made.Header)
		msg.Header.Set(natsjs.MsgIDHeader, item.ID)

		err = persist(ctx, func(ctx context.Context) error {
			_, err := js.PublishMsg(ctx, msg)
			return err
		})
		switch {
		case err == nil:
			return nil
		case errors.Is(err, nats.ErrMaxPayload), errors.Is(err, nats.ErrBadSubject), apiCode(err) == errCodeMessageTooLarge:
			return task.Permanent(fmt.Errorf("publishing %d bytes to %q: %w", len(msg.Data), msg.Subject, err))
		case errors.Is(err, natsjs.ErrNoStreamResponse):
			return task.Unavailable(fmt.Errorf("publishing to %q: no stream stores this subject, or the stream has no leader: %w", msg.Subject, err))
		case isOutage(err):
			return task.Unavailable(fmt.Errorf("publishing to %q: %w", msg.Subject, err))
		}
		return fmt.Errorf("publishing to %q: %w", msg.Subject, err)
	}
}
