package jetstream

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/lastcall/lastcall/internal/stall"
	"github.com/lastcall/lastcall/task"
)

// Trouble implements [stall.Watcher]. A stream has no trouble beyond what its errors say.
func (s *session[T]) Trouble() stall.Sign { return stall.Sign{} }

// Probe implements [stall.Watcher].
func (s *session[T]) Probe(ctx context.Context) error {
	if err := s.connected(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	info := s.consumer.CachedInfo()
	if _, err := s.js.Consumer(ctx, info.Stream, info.Name); err != nil {
		return fmt.Errorf("consumer %s of stream %s: %w", info.Name, info.Stream, err)
	}
	return nil
}

// connected returns why the server cannot be asked, or nil.
func (s *session[T]) connected() error {
	switch conn := s.js.Conn(); {
	case conn.IsClosed():
		return task.Permanent(fmt.Errorf("%w: connect with nats.MaxReconnects(-1), and close only after the task has stopped", nats.ErrConnectionClosed))
	case !conn.IsConnected():
		return nats.ErrDisconnected
	}
	return nil
}
