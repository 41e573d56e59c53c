package roster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/systable"
)

const (
	listenEvery = time.Second
	beatEvery   = 10 * time.Second
	// beatGap is the least time between two heartbeats, so that many tasks that start together share one.
	beatGap = 250 * time.Millisecond
	// retryUnusable is how often an agent looks whether someone has made the table usable.
	retryUnusable = time.Minute
	// setupLimit bounds looking the table up, creating it, and reading the pauses.
	setupLimit = 15 * time.Second
	// signOffLimit is all that leaving the list may add to a stop. A process that does not manage it drops out by itself.
	signOffLimit = 100 * time.Millisecond
)

// agent speaks for this process's tasks in one fleet's table. It reads the pauses once a second and writes one row
// every ten, however many tasks there are. The two run apart, so that a write that waits for a lock delays no pause.
type agent struct {
	book    book
	name    string
	log     *slog.Logger
	members members

	// usable says that the table was there when it was last looked for.
	usable atomic.Bool
	// doubt holds an error for as long as the agent has never been able to tell which tasks are paused.
	doubt atomic.Pointer[error]
	// reading is held from a read of the pauses until the members know of them, so that an older read never overrules a newer.
	reading chan struct{}
	// news asks for a heartbeat before its time.
	news chan struct{}

	stop context.CancelFunc
	// looked is closed after the first try at the pauses, and ended when the agent has stopped.
	looked, ended chan struct{}
}

// startAgent takes the book over. The agent runs until its stop is called.
func startAgent(b book, log *slog.Logger) *agent {
	a := &agent{
		book: b, name: newID(), log: log,
		reading: make(chan struct{}, 1), news: make(chan struct{}, 1), looked: make(chan struct{}), ended: make(chan struct{}),
	}
	a.doubt.Store(new(errors.New("it is not known yet whether the task is paused across the fleet")))
	var ctx context.Context
	ctx, a.stop = context.WithCancel(context.Background())
	go func() {
		defer close(a.ended)
		defer b.db.Close()
		a.run(ctx)
	}()
	return a
}

func (a *agent) run(ctx context.Context) {
	a.lookFirst(ctx)
	close(a.looked)
	for a.doubt.Load() != nil && conn.Sleep(ctx, listenEvery) {
		a.lookFirst(ctx)
	}
	var listening sync.WaitGroup
	defer listening.Wait()
	listening.Go(func() {
		for conn.Sleep(ctx, scope.UntilBeat(listenEvery)) {
			ctx, cancel := a.bound(ctx, setupLimit)
			_ = a.listen(ctx) // the pauses stay as they were, and the tasks report the outage themselves
			cancel()
		}
	})
	if signed := a.keepSigning(ctx); signed {
		ctx, cancel := a.bound(context.WithoutCancel(ctx), signOffLimit)
		defer cancel()
		_ = a.book.signOff(ctx, a.name)
	}
}

// bound limits some statements. A single writer's are left to finish at a stop, which does not wait for them:
// to interrupt one would cost its connection, and a database in memory would go with that.
func (a *agent) bound(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if a.book.db.Exclusive() {
		return context.WithTimeout(context.WithoutCancel(ctx), callLimit)
	}
	return context.WithTimeout(ctx, limit)
}

// lookFirst only reads, so that a table that cannot be created now holds up no start.
// The doubt stays only after an error that will pass: one that never does must not keep the tasks from their work.
func (a *agent) lookFirst(ctx context.Context) {
	ctx, cancel := a.bound(ctx, setupLimit)
	defer cancel()
	exists, err := a.book.table.Look(ctx, a.book.db.Pool())
	if exists && err == nil {
		a.usable.Store(true)
		err = a.listen(ctx)
	}
	if err != nil && !errors.Is(err, systable.ErrUnusable) && (ctx.Err() != nil || a.book.db.Classify(err).Passes()) {
		a.doubt.Store(new(fmt.Errorf("find out whether the task is paused across the fleet: %w", err)))
		return
	}
	a.doubt.Store(nil)
}

// listen passes the pauses on to the members.
func (a *agent) listen(ctx context.Context) error {
	if !a.usable.Load() {
		return nil
	}
	select {
	case a.reading <- struct{}{}:
		defer func() { <-a.reading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	pauses, err := a.book.pauses(ctx)
	if err == nil && a.members.setPauses(pauses) {
		a.announce()
	}
	if err != nil {
		if class := a.book.db.Classify(err); class == dialect.Misfit || class == dialect.Denied {
			a.usable.Store(false)
			a.announce()
		}
	}
	return err
}

func (a *agent) announce() {
	select {
	case a.news <- struct{}{}:
	default:
	}
}

// keepSigning writes heartbeats until ctx ends, and reports whether the table may hold one.
func (a *agent) keepSigning(ctx context.Context) (signed bool) {
	for ctx.Err() == nil {
		select {
		case <-a.news: // this heartbeat tells it
		default:
		}
		err := a.provideTable(ctx)
		if err == nil && ctx.Err() == nil {
			signed = true
			err = a.sign(ctx)
		}
		if err != nil && ctx.Err() == nil {
			a.log.Debug("this process is not listed in the fleet", "error", err)
		}
		if errors.Is(err, systable.ErrUnusable) {
			conn.Sleep(ctx, retryUnusable)
			continue
		}
		conn.Sleep(ctx, beatGap)
		select {
		case <-time.After(scope.UntilBeat(beatEvery)):
		case <-a.news:
		case <-ctx.Done():
		}
	}
	return signed
}

func (a *agent) provideTable(ctx context.Context) error {
	if a.usable.Load() {
		return nil
	}
	ctx, cancel := a.bound(ctx, setupLimit)
	defer cancel()
	if err := a.book.table.Ensure(ctx, a.book.db); err != nil {
		return err
	}
	a.usable.Store(true)
	return nil
}

// sign gives up before a wait for a single writer's lock would count as the tasks' stall.
func (a *agent) sign(ctx context.Context) error {
	ctx, cancel := a.bound(ctx, callLimit)
	defer cancel()
	p := self()
	p.Tasks = a.members.measure()
	return a.book.sign(ctx, a.name, p)
}
