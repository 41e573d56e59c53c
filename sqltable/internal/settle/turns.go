package settle

import (
	"context"
	"sync"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// turnsLast is how long batches take turns after they last got in each other's way. It is long beside the cost of finding that out again.
const turnsLast = 30 * time.Second

// Turns keeps a task's batches from deadlocking. Two batches of transfers lock accounts in different orders, and nearly always
// meet. So after a conflict they run one at a time, for a while. Nothing but speed depends on it.
//
// The zero value is ready, and is safe for concurrent use.
type Turns struct {
	mu    sync.Mutex
	until time.Time
	slot  chan struct{}
}

// conflicted is told that a batch's writes met a lock.
func (t *Turns) conflicted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.until = time.Now().Add(turnsLast)
	if t.slot == nil {
		t.slot = make(chan struct{}, 1)
	}
}

// turn is one transaction's place among the others.
type turn struct {
	// schema is nil if the transaction runs beside the others.
	schema  *schema.Schema
	release func()
}

// take waits for this process's other batches, if they take turns. A batch that hangs is waited for no longer than a lease.
// On a nil Turns it never waits.
func (t *Turns) take(ctx context.Context, s *schema.Schema) turn {
	none := turn{release: func() {}}
	if t == nil {
		return none
	}
	t.mu.Lock()
	slot, needed := t.slot, time.Now().Before(t.until)
	t.mu.Unlock()
	if !needed {
		return none
	}
	select {
	case slot <- struct{}{}:
		return turn{schema: s, release: func() { <-slot }}
	case <-time.After(s.Config.Lease):
	case <-ctx.Done():
	}
	return none
}

// amongProcesses waits for the batches of the task's other processes, until tx ends.
func (t turn) amongProcesses(ctx context.Context, tx client.Querier) error {
	s := t.schema
	if s == nil || s.Syntax.TakeTurn == nil {
		return nil
	}
	number := int64(key.NewHash().Text("turn "+s.Side.Name) >> 1)
	_, err := tx.Exec(ctx, s.Syntax.TakeTurn(number, s.Config.Lease/3))
	return err
}
