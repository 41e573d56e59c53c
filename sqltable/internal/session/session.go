// Package session joins the parts of the protocol into a task.Session.
//
//  1. Find pending rows with a plain read (package find).
//  2. Claim them by inserting entries with a fresh token; the primary key picks the winner (package claim).
//  3. Read the rows again, since a peer may have finished them meanwhile (package claim).
//  4. Handle them with no transaction open, renewing their leases by the database's clock (package held).
//  5. Complete them in one transaction: delete the entry where the token matches, check the row, mark it (package settle).
package session

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/internal/partition"
	"github.com/lastcall/lastcall/internal/stall"
	"github.com/lastcall/lastcall/sqltable/internal/claim"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/find"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/history"
	"github.com/lastcall/lastcall/sqltable/internal/roster"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/settle"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/sqltable/internal/tidy"
	"github.com/lastcall/lastcall/task"
)

// Session is one task's use of a table.
type Session[T any] struct {
	*roster.Seat

	// parts are replaced together when the schema changes. The other fields outlast that.
	parts       atomic.Pointer[parts[T]]
	reloader    reloader
	unconfirmed claim.Unconfirmed
	parked      atomic.Int64
	turns       settle.Turns
	// worked is when a claim last found rows.
	worked atomic.Pointer[time.Time]
	// rooms is set before the first claim, unless no task drives the session.
	rooms partition.Rooms

	background sync.WaitGroup
	// stop ends the background work, and unregister undoes register. They do nothing until the session has started.
	stop, unregister func()
	closeOnce        sync.Once
}

// parts are the steps of the protocol, for one schema.
type parts[T any] struct {
	store   *store.Store
	claimer *claim.Claimer[T]
	settler *settle.Settler
	counter *find.Counter
}

// newSession returns a session that can inspect. It creates nothing, and runs nothing in the background.
func newSession[T any](pool client.Pool, req schema.Request, sch *schema.Schema, log *slog.Logger) *Session[T] {
	s := &Session[T]{Seat: roster.NewSeat(pool, sch, log), stop: func() {}, unregister: func() {}}
	s.reloader = reloader{request: req, current: s.store, use: s.use}
	s.use(store.New(pool, sch, s, log))
	return s
}

func (s *Session[T]) use(st *store.Store) {
	s.parts.Store(&parts[T]{
		store:   st,
		claimer: claim.New[T](st, find.New(st.DB, st.Schema, &s.parked), &s.unconfirmed),
		settler: settle.New(st),
		counter: &find.Counter{DB: st.DB, Schema: st.Schema},
	})
}

func (s *Session[T]) store() *store.Store { return s.parts.Load().store }

// start makes the session ready to claim.
func (s *Session[T]) start(ctx context.Context) error {
	st := s.store()
	unregister, err := register(st.DB.Pool(), st.Schema)
	if err != nil {
		return err
	}
	s.unregister = unregister
	if reserved, err := st.DB.Reserve(ctx); err != nil {
		return err
	} else if !reserved {
		st.Log.Warn("the database allows one connection, so a handler that holds it keeps leases from being renewed; allow at least two")
	}
	if err := checkWritable(ctx, st); err != nil {
		return err
	}
	installed, err := schema.Install(ctx, st.DB, st.Schema)
	if err != nil {
		return err
	}
	if err := schema.InstallHistory(ctx, st.DB, installed); err != nil {
		return err
	}
	s.use(st.With(installed))
	if _, err := st.Storage.Read(ctx, installed); err != nil {
		return err
	}

	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	keeper := &held.Keeper{Set: st.Held, DB: st.DB, Log: st.Log}
	s.background.Go(func() { keeper.Run(ctx) })
	s.background.Go(func() { (&monitor{current: s.store}).run(ctx) })
	s.background.Go(func() { history.Prune(ctx, st.DB, installed, st.Log) })
	s.background.Go(func() { watchForTableLocks(ctx, s.store) })
	s.background.Go(func() {
		for _, advice := range schema.Advise(ctx, st.DB.Pool(), installed) {
			st.Log.Warn(advice.String())
		}
		tidy.Janitor{Store: s.store, Parked: &s.parked}.Run(ctx)
	})
	return nil
}

// ready returns what would keep any claim from being completed.
func (s *Session[T]) ready(ctx context.Context) error {
	if failure := s.store().Trouble.Failure(); failure != nil {
		return failure
	}
	if err := s.PauseUnknown(); err != nil {
		return err
	}
	if err := s.reloader.check(ctx); err != nil {
		return err
	}
	return checkWritable(ctx, s.store())
}

// Claim is steps 1 to 3.
func (s *Session[T]) Claim(ctx context.Context, demand task.Demand) (task.Claimed[T], error) {
	if err := s.ready(ctx); err != nil {
		return task.Claimed[T]{}, err
	}
	claimed, err := s.parts.Load().claimer.Claim(ctx, demand, s.rooms)
	if len(claimed.Deliveries) > 0 {
		s.worked.Store(new(time.Now()))
	}
	return claimed, s.reloader.after(ctx, err)
}

// Settle is step 5, and records failures and hand-backs.
func (s *Session[T]) Settle(ctx context.Context, results []task.Result) error {
	err := s.parts.Load().settler.Settle(ctx, results)
	if _, refusals := errors.AsType[task.BatchError](err); refusals {
		return err
	}
	return s.reloader.after(ctx, err)
}

// CompleteWith is step 5 for one row, from inside its handler.
func (s *Session[T]) CompleteWith(ctx context.Context, r *held.Receipt, work held.Work) error {
	return settle.CompleteWith(ctx, r, s.handlerOf(work))
}

// CompleteWithSQL is CompleteWith for the nth handler that is made of SQL.
func (s *Session[T]) CompleteWithSQL(ctx context.Context, r *held.Receipt, n int) error {
	return settle.CompleteWith(ctx, r, s.sqlHandler(n))
}

func (s *Session[T]) handlerOf(work held.Work) settle.Current {
	return func() (*store.Store, settle.Handler) { return s.store(), settle.Handler{Work: work} }
}

func (s *Session[T]) sqlHandler(n int) settle.Current {
	return func() (*store.Store, settle.Handler) {
		st := s.store()
		return st, settle.Statements(st, st.Schema.Statements[n])
	}
}

// Probe is for the task; see stall.Watcher. That handlers use every connection is no trouble while it wants no work.
func (s *Session[T]) Probe(ctx context.Context) error {
	err := s.ready(ctx)
	if err == nil {
		err = s.reloader.after(ctx, s.parts.Load().claimer.Probe(ctx))
	}
	if errors.Is(err, conn.ErrPoolBusy) {
		return nil
	}
	return err
}

// UsePartitions is for the task; see partition.Session.
func (s *Session[T]) UsePartitions(rooms partition.Rooms) bool {
	s.rooms = rooms
	return s.Schema().Partition != nil
}

// Trouble is for the task; see stall.Watcher.
func (s *Session[T]) Trouble() stall.Sign { return troubleOf(s.store()) }

// Close stops renewing leases. It returns the failure that Claim had no chance to tell.
func (s *Session[T]) Close(ctx context.Context) (err error) {
	s.closeOnce.Do(func() {
		s.stop()
		s.background.Wait()
		st := s.store()
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		err = cmp.Or(st.Trouble.Failure(), s.unconfirmed.HandBack(ctx, st))
		s.LeaveFleet(ctx)
		st.Held.Close()
		st.DB.Close()
		s.unregister()
	})
	return err
}

// Pool returns the pool that the session works on.
func (s *Session[T]) Pool() client.Pool { return s.store().DB.Pool() }

// Schema returns the current schema.
func (s *Session[T]) Schema() *schema.Schema { return s.store().Schema }

// Backlog counts pending rows up to a million.
func (s *Session[T]) Backlog(ctx context.Context) (task.Backlog, error) {
	return s.parts.Load().counter.Backlog(ctx)
}

// Dead lists dead rows, latest first.
func (s *Session[T]) Dead(ctx context.Context, limit int) ([]task.DeadItem, error) {
	return tidy.DeadRows{Store: s.store()}.List(ctx, limit)
}

// RetryDead gives dead rows fresh attempts, under their old delivery ids.
func (s *Session[T]) RetryDead(ctx context.Context, keys ...string) (int, error) {
	return tidy.DeadRows{Store: s.store()}.Retry(ctx, task.Filter{Keys: keys})
}

// SkipDead applies the mark to dead rows without delivering them.
func (s *Session[T]) SkipDead(ctx context.Context, keys ...string) (int, error) {
	return tidy.DeadRows{Store: s.store()}.Skip(ctx, task.Filter{Keys: keys})
}
