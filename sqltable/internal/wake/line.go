package wake

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

const (
	// A line asks after its server once in each heartbeat, and each answer may take that long.
	heartbeat = 3 * time.Second
	// longestSilence is how long a process that has frozen keeps its locks, and so keeps writers notifying.
	longestSilence = 5 * heartbeat
)

var errReadOnly = errors.New("the server has turned read-only")

// Task is a task that wants to be woken.
type Task struct {
	Table *dialect.Relation
	// Wake must not block.
	Wake func()
	// Worked returns when the task last found rows.
	Worked func() time.Time
	Log    *slog.Logger
}

// line is one connection that listens, with a sleeper for each task.
type line struct {
	conn     client.Listener
	dialect  *dialect.Dialect
	sleepers map[*Task]*sleeper
	// channels has the sleepers by their channel.
	channels      map[string][]*sleeper
	nextHeartbeat time.Time
}

// tend does all that is due for these tasks, and returns when it should be called again.
func (l *line) tend(ctx context.Context, tasks []*Task) (next time.Time, err error) {
	if err := l.follow(ctx, tasks); err != nil {
		return next, err
	}
	if !time.Now().Before(l.nextHeartbeat) {
		if err := inTime(ctx, l.beat); err != nil {
			return next, err
		}
	}
	next = l.nextHeartbeat
	for _, s := range l.sleepers {
		if now := time.Now(); !s.resting && !now.Before(s.due) {
			if err := s.look(ctx, now); err != nil {
				return next, err
			}
		}
		if !s.resting && s.due.Before(next) {
			next = s.due
		}
	}
	return next, nil
}

// beat notices a connection that has gone silent, and a primary that was demoted and will never notify again.
func (l *line) beat(ctx context.Context) error {
	l.nextHeartbeat = time.Now().Add(heartbeat)
	readOnly, err := l.dialect.Observer.ReadOnly(ctx, l.conn)
	if readOnly {
		return errReadOnly
	}
	return err
}

// follow gives each task a sleeper, and drops those of tasks that have left. Their channels are only ignored from then on.
func (l *line) follow(ctx context.Context, tasks []*Task) error {
	for _, t := range tasks {
		if l.sleepers[t] != nil {
			continue
		}
		signal := dialect.SignalOf(t.Table)
		if err := inTime(ctx, func(ctx context.Context) error { return l.dialect.Notifier.Listen(ctx, l.conn, signal) }); err != nil {
			return err
		}
		s := &sleeper{lock: tableLock{l.conn, l.dialect.Notifier, signal}, wake: t.Wake, worked: t.Worked}
		l.sleepers[t], l.channels[signal.Channel()] = s, append(l.channels[signal.Channel()], s)
	}
	if len(l.sleepers) == len(tasks) {
		return nil
	}
	for t, s := range l.sleepers {
		if slices.Contains(tasks, t) {
			continue
		}
		channel := dialect.SignalOf(t.Table).Channel()
		l.channels[channel] = slices.DeleteFunc(l.channels[channel], func(other *sleeper) bool { return other == s })
		delete(l.sleepers, t)
		if err := s.leave(ctx); err != nil {
			return err
		}
	}
	return nil
}

// wait passes on one notification, if it comes before the given time and the end of ctx.
func (l *line) wait(ctx context.Context, until time.Time) error {
	// Even a line that is behind must read, or the server could not go on sending.
	ctx, cancel := context.WithTimeout(ctx, max(time.Until(until), time.Millisecond))
	defer cancel()
	channel, err := l.conn.Wait(ctx)
	if err != nil && ctx.Err() != nil {
		return nil //nolint:nilerr // a connection that broke just then fails the next wait
	} else if err != nil {
		return err
	}
	for name, sleepers := range l.channels {
		for i := 0; i < len(sleepers) && (name == channel || channel == ""); i++ {
			sleepers[i].notified(time.Now())
		}
	}
	return nil
}

// tableLock is a lock on a real connection. Two tasks on one table and one line can both hold it.
type tableLock struct {
	conn     client.Listener
	notifier dialect.Notifier
	signal   dialect.Signal
}

func (t tableLock) try(ctx context.Context) (holder dialect.Holder, err error) {
	err = inTime(ctx, func(ctx context.Context) (err error) {
		holder, err = t.notifier.TryLock(ctx, t.conn, t.signal)
		return err
	})
	return holder, err
}

func (t tableLock) release(ctx context.Context) error {
	return inTime(ctx, func(ctx context.Context) error { return t.notifier.Unlock(ctx, t.conn, t.signal) })
}

func inTime(ctx context.Context, ask func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeat)
	defer cancel()
	return ask(ctx)
}
