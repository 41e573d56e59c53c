// Package wake wakes a task when any client commits rows to its table. The task polls as well, so whatever fails here costs only time.
//
// The tasks on one pool share one connection, on which they listen and take their tables' locks; see [dialect.Notifier].
// Nothing on it ever waits for a lock, since a session that waits hears nothing.
package wake

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

const (
	// connectLimit bounds the wait for a connection, and the login.
	connectLimit = 10 * time.Second
	// reconnectAfter is the pause after a failure, and obstacleLasts that after an obstacle.
	reconnectAfter = 500 * time.Millisecond
	obstacleLasts  = time.Minute
)

// exchange keeps a line open for the tasks on one pool.
type exchange struct {
	pool    client.Pool
	dialect *dialect.Dialect
	stop    func()
	running sync.WaitGroup
	// warned has the tasks that were told that there is no line. Only run uses it.
	warned map[*Task]bool

	// exchanges guards these. The slice is replaced, never changed.
	tasks []*Task
	// interrupt ends the current wait, so that a change of tasks is seen.
	interrupt func()
}

var exchanges = struct {
	sync.Mutex
	byPool map[client.Pool]*exchange
}{byPool: map[client.Pool]*exchange{}}

// Watch wakes a task until ctx ends. The last to return on a pool closes the connection first.
func Watch(ctx context.Context, pool client.Pool, d *dialect.Dialect, t *Task) {
	e := join(pool, d, t)
	<-ctx.Done()
	if e.leave(t) {
		e.stop()
		e.running.Wait()
	}
}

func join(pool client.Pool, d *dialect.Dialect, t *Task) *exchange {
	exchanges.Lock()
	defer exchanges.Unlock()
	e := exchanges.byPool[pool]
	if e == nil {
		ctx, stop := context.WithCancel(context.Background())
		e = &exchange{pool: pool, dialect: d, stop: stop, interrupt: func() {}, warned: map[*Task]bool{}}
		exchanges.byPool[pool] = e
		e.running.Go(func() { e.run(ctx) })
	}
	e.tasks = append(slices.Clip(e.tasks), t)
	e.interrupt()
	return e
}

func (e *exchange) leave(t *Task) (last bool) {
	exchanges.Lock()
	defer exchanges.Unlock()
	e.tasks = slices.DeleteFunc(slices.Clone(e.tasks), func(other *Task) bool { return other == t })
	e.interrupt()
	if last = len(e.tasks) == 0; last {
		delete(exchanges.byPool, e.pool)
	}
	return last
}

// current returns the tasks, and a context that ends when they change.
func (e *exchange) current(ctx context.Context) (tasks []*Task, unchanged context.Context) {
	exchanges.Lock()
	defer exchanges.Unlock()
	e.interrupt()
	unchanged, e.interrupt = context.WithCancel(ctx)
	return e.tasks, unchanged
}

func (e *exchange) run(ctx context.Context) {
	for ctx.Err() == nil {
		err := e.serve(ctx)
		tasks, unchanged := e.current(ctx)
		if ctx.Err() != nil {
			return
		}
		e.tell(tasks, err)
		pause := reconnectAfter
		if _, lasting := errors.AsType[obstacle](err); lasting {
			pause = obstacleLasts
		}
		conn.Sleep(unchanged, pause)
	}
}

// serve opens a line, and uses it until it fails or ctx ends.
func (e *exchange) serve(ctx context.Context) error {
	connecting, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	listener, err := connect(connecting, e.pool, e.dialect.Notifier)
	if err != nil {
		return err
	}
	defer listener.Discard() // that ends its subscriptions and frees its locks
	if err := e.dialect.Notifier.LimitSilence(connecting, listener, longestSilence); err != nil {
		return err
	}
	l := &line{conn: listener, dialect: e.dialect, sleepers: map[*Task]*sleeper{}, channels: map[string][]*sleeper{}}
	for ctx.Err() == nil {
		tasks, unchanged := e.current(ctx)
		next, err := l.tend(ctx, tasks)
		if err != nil {
			return err
		}
		e.tell(tasks, nil)
		if err := l.wait(unchanged, next); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// tell logs, once for each task, that notifications have stopped or that they come again.
func (e *exchange) tell(tasks []*Task, trouble error) {
	if trouble == nil && len(e.warned) == 0 {
		return
	}
	warned := map[*Task]bool{}
	for _, t := range tasks {
		switch {
		case trouble == nil && e.warned[t]:
			t.Log.Info("listening for notifications again")
		case trouble != nil && !e.warned[t]:
			t.Log.Warn("cannot listen for notifications, so new rows are found by polling alone", "error", trouble)
		}
		if trouble != nil {
			warned[t] = true
		}
	}
	e.warned = warned
}
