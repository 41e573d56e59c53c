package roster

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/internal/fleet"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/systable"
)

// place tells one fleet's table from another.
type place struct {
	pool  client.Pool
	table string
}

// agents has one for each table in which a task of this process is listed.
var agents = struct {
	sync.Mutex
	byPlace map[place]*agent
}{byPlace: map[place]*agent{}}

// Seat is one task's part in its fleet, and implements [fleet.Session]. A task goes by the name of its side table,
// since two tasks are the same exactly when they share that.
type Seat struct {
	place   place
	key     string
	dialect *dialect.Dialect
	table   *systable.Table
	log     *slog.Logger

	joined atomic.Pointer[membership]
}

type membership struct {
	agent  *agent
	member *member
}

// NewSeat touches nothing.
func NewSeat(pool client.Pool, s *schema.Schema, log *slog.Logger) *Seat {
	table := s.SystemTable(systable.Fleet)
	return &Seat{place: place{pool, table.Quoted}, key: s.Side.Bare, dialect: s.Dialect, table: table, log: log}
}

func (s *Seat) openBook() book { return openBook(s.place.pool, s.dialect, s.table) }

// JoinFleet implements [fleet.Session]. LeaveFleet follows.
func (s *Seat) JoinFleet(ctx context.Context, task fleet.Member) {
	m := &member{key: s.key, task: task}
	agents.Lock()
	a := agents.byPlace[s.place]
	if a == nil {
		a = startAgent(s.openBook(), s.log)
		agents.byPlace[s.place] = a
	}
	a.members.add(m)
	agents.Unlock()
	s.joined.Store(&membership{a, m})
	a.announce()
	select {
	case <-a.looked:
	case <-ctx.Done():
	}
}

// PauseUnknown returns an error while a task that has joined may be paused without knowing it.
func (s *Seat) PauseUnknown() error {
	if joined := s.joined.Load(); joined != nil {
		if doubt := joined.agent.doubt.Load(); doubt != nil {
			return *doubt
		}
	}
	return nil
}

// LeaveFleet takes the task off the list. The last one to leave stops the agent, and waits a moment for it to sign off.
func (s *Seat) LeaveFleet(ctx context.Context) {
	joined := s.joined.Swap(nil)
	if joined == nil {
		return
	}
	a := joined.agent
	agents.Lock()
	last := a.members.remove(joined.member) == 0
	if last {
		delete(agents.byPlace, s.place)
	}
	agents.Unlock()
	if !last {
		a.announce()
		return
	}
	a.stop()
	select {
	case <-a.ended:
	case <-time.After(signOffLimit):
	case <-ctx.Done():
	}
}

// FleetSeat implements [fleet.Session].
func (s *Seat) FleetSeat() fleet.Seat { return fleet.Seat{Roll: s.place, Key: s.key} }

// ReadFleet implements [fleet.Session].
func (s *Seat) ReadFleet(ctx context.Context) (roll fleet.Roll, err error) {
	b := s.openBook()
	defer b.db.Close()
	if exists, err := s.exists(ctx); !exists {
		return roll, err
	}
	if roll.Pauses, err = b.pauses(ctx); err == nil {
		roll.Processes, err = b.processes(ctx)
	}
	return roll, err
}

// PauseFleet implements [fleet.Session].
func (s *Seat) PauseFleet(ctx context.Context, reason string) error {
	b := s.openBook()
	defer b.db.Close()
	if err := s.table.Ensure(ctx, b.db); err != nil {
		return markUnsupported(err)
	}
	if err := b.pause(ctx, s.key, fleet.Pause{Reason: reason, By: operator()}); err != nil {
		return err
	}
	s.tellThisProcess(ctx)
	return nil
}

// ResumeFleet implements [fleet.Session].
func (s *Seat) ResumeFleet(ctx context.Context) error {
	b := s.openBook()
	defer b.db.Close()
	if exists, err := s.exists(ctx); !exists {
		return err
	}
	if err := b.resume(ctx, s.key); err != nil {
		return err
	}
	s.tellThisProcess(ctx)
	return nil
}

// exists reports whether the table is there and usable. One that is missing is no error if the first task to run would create it.
func (s *Seat) exists(ctx context.Context) (bool, error) {
	if joined := s.joined.Load(); joined != nil && joined.agent.usable.Load() {
		return true, nil
	}
	exists, err := s.table.Look(ctx, s.place.pool)
	if !exists && err == nil {
		err = s.table.Check(ctx, s.place.pool)
	}
	return exists && err == nil, markUnsupported(err)
}

// tellThisProcess follows a write, which has shown that the table is usable.
func (s *Seat) tellThisProcess(ctx context.Context) {
	if joined := s.joined.Load(); joined != nil {
		joined.agent.usable.Store(true)
		_ = joined.agent.listen(ctx) // the agent reads again within a second
	}
}

func markUnsupported(err error) error {
	if errors.Is(err, systable.ErrUnusable) {
		return unsupportedError{err}
	}
	return err
}

// unsupportedError matches errors.ErrUnsupported, and reads as its cause alone.
type unsupportedError struct{ error }

func (e unsupportedError) Unwrap() []error { return []error{e.error, errors.ErrUnsupported} }
