package dialect

import (
	"context"
	"fmt"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/key"
)

// Notifier is how a database tells a task of other clients' commits. Notifying makes commits wait for each other,
// so a table's trigger does it only while some task holds the table's lock, to say that it sleeps.
type Notifier interface {
	// CreateTrigger returns statements that are safe to run twice. They put the trigger's function in a schema.
	CreateTrigger(table *Relation, schema string) []string
	// HasTrigger reports whether the table has the trigger, and it is enabled.
	HasTrigger(ctx context.Context, q client.Querier, table *Relation) (bool, error)

	// Direct reports whether a connection has a session of the server to itself, which it has not behind a pooler.
	Direct(ctx context.Context, conn client.Listener) (bool, error)
	// LimitSilence has the server end the session, and free its locks, once its client has said nothing for d.
	LimitSilence(ctx context.Context, conn client.Listener, d time.Duration) error
	// Listen subscribes to a signal.
	Listen(ctx context.Context, conn client.Listener, signal Signal) error
	// TryLock takes a signal's lock if it is free, and says who has it now. It never waits.
	TryLock(ctx context.Context, conn client.Listener, signal Signal) (Holder, error)
	Unlock(ctx context.Context, conn client.Listener, signal Signal) error
}

// Signal is the number of one table's lock, and stands for its channel. Installed triggers hold it, so it must never change.
type Signal int64

// SignalOf returns the signal of a table.
func SignalOf(table *Relation) Signal {
	return Signal(key.NewHash().Text("wake "+doubleQuote.table(table.Schema, table.Name)) >> 1)
}

// Channel returns the name under which its notifications come.
func (s Signal) Channel() string { return fmt.Sprintf("lastcall_%016x", int64(s)) }

// Holder is who has a [Signal]'s lock.
type Holder int

const (
	// HeldByUs and HeldByPeer mean that every commit is announced.
	HeldByUs Holder = iota + 1
	HeldByPeer
	// HeldByWriters means that transactions which will commit unannounced are under way.
	HeldByWriters
)
