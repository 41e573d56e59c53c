// Package logqueue keeps a log that has stopped taking lines from stopping the work.
//
// Lines pass through one queue, in order, to a goroutine that calls the real handler. While the
// handler keeps up, a caller waits until its line is written, just as it would without the queue.
// Once the handler falls behind, callers stop waiting, and in the end the oldest lines are dropped.
package logqueue

import (
	"context"
	"log/slog"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// capacity is how many lines are kept for a handler that is blocked.
	capacity = 4096
	// lineWait is how long a caller waits for its line before the handler counts as behind.
	lineWait = 200 * time.Millisecond
	// fullWait is the last chance of a handler that is behind to work off a full queue.
	// It keeps a burst from overrunning a handler that was only delayed.
	fullWait = 500 * time.Millisecond
	// flushWait is how long Flush waits for a handler that writes nothing.
	flushWait = 250 * time.Millisecond
)

// pace says how well the handler keeps up. It goes back to keepingUp whenever the queue is empty.
type pace int

const (
	keepingUp pace = iota // callers wait for their lines
	behind                // callers wait only when the queue is full
	blocked               // callers never wait, and a full queue drops its oldest line
)

// A Queue holds the lines of one logger and of those derived from it. It is safe for concurrent use.
type Queue struct {
	base    slog.Handler
	dropped atomic.Int64
	written atomic.Int64

	mu       sync.Mutex // guards all below, and the record of every waiting line
	waiting  []*line
	emptied  chan struct{} // closed when the writer ends; nil while there is no writer
	pace     pace
	unstated int64 // dropped lines that the log has yet to mention
	gaveUp   bool  // a Flush has timed out since the queue was last empty
}

type line struct {
	ctx     context.Context
	handler slog.Handler
	record  slog.Record
	gone    chan struct{} // closed once the line is written or dropped
}

// Dropped returns how many lines were never written.
func (q *Queue) Dropped() int64 { return q.dropped.Load() }

// Post logs a line without waiting, and without calling the handler on the caller's goroutine.
// The caller must not change the values afterwards.
func (q *Queue) Post(level slog.Level, msg string, attrs ...any) {
	record := slog.NewRecord(time.Now(), level, msg, 0)
	record.Add(attrs...)
	q.add(&line{context.Background(), ifEnabled{q.base}, record, make(chan struct{})})
}

// log queues a line, and waits for it as long as the handler's pace deserves.
func (q *Queue) log(ctx context.Context, handler slog.Handler, record slog.Record) {
	l := &line{ctx, handler, record.Clone(), make(chan struct{})}
	if !q.keepsUp() {
		l.record = snapshot(record)
	}
	wait, next := q.add(l)
	if wait == 0 {
		return
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-l.gone:
	case <-timer.C:
		copied := snapshot(record)
		q.mu.Lock()
		defer q.mu.Unlock()
		l.record = copied
		if q.emptied != nil {
			q.pace = max(q.pace, next)
		}
	}
}

func (q *Queue) keepsUp() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.pace == keepingUp
}

// add queues a line. It returns how long to wait for it, and the handler's pace if that is not enough.
func (q *Queue) add(l *line) (wait time.Duration, next pace) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, l)
	if q.emptied == nil {
		q.emptied = make(chan struct{})
		go q.writeAll()
	}
	full := len(q.waiting) > capacity
	switch {
	case q.pace == keepingUp:
		return lineWait, behind
	case full && q.pace == behind:
		return fullWait, blocked
	case full:
		close(q.pop().gone)
		q.unstated++
		q.dropped.Add(1)
	}
	return 0, q.pace
}

// pop removes the oldest line. q.mu is held.
func (q *Queue) pop() *line {
	oldest := q.waiting[0]
	q.waiting[0], q.waiting = nil, q.waiting[1:]
	return oldest
}

// writeAll is the writer. It ends when the queue is empty.
func (q *Queue) writeAll() {
	// Without this the report would show the writer among the goroutines of whichever service logged first.
	pprof.SetGoroutineLabels(context.Background())
	for {
		l, droppedBefore, ok := q.next()
		if !ok {
			return
		}
		if droppedBefore > 0 {
			notice := slog.NewRecord(time.Now(), slog.LevelWarn, "log lines were dropped, because the log was blocked or too slow", 0)
			notice.AddAttrs(slog.Int64("dropped", droppedBefore))
			q.write(context.Background(), ifEnabled{q.base}, notice)
		}
		q.write(l.ctx, l.handler, l.record)
		close(l.gone)
	}
}

// next takes the next line, with the count of those dropped just before it. With none left it retires the writer.
func (q *Queue) next() (l line, droppedBefore int64, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		close(q.emptied)
		q.waiting, q.emptied, q.pace, q.gaveUp = nil, nil, keepingUp, false
		return line{}, 0, false
	}
	droppedBefore, q.unstated = q.unstated, 0
	return *q.pop(), droppedBefore, true
}

func (q *Queue) write(ctx context.Context, handler slog.Handler, record slog.Record) {
	defer func() {
		if recover() != nil { // no caller could recover on this goroutine
			q.dropped.Add(1)
		}
	}()
	_ = handler.Handle(ctx, record) // as slog.Logger does, with nowhere to report it
	q.written.Add(1)
}

// Flush waits until every line is written, and reports whether that happened. It always allows a
// quarter of a second. Beyond that it waits only while lines are being written, and only until deadline.
// After one Flush has given up, others do not wait again for the same backlog.
func (q *Queue) Flush(deadline time.Time) bool {
	q.mu.Lock()
	emptied, gaveUp := q.emptied, q.gaveUp
	q.mu.Unlock()
	if emptied == nil || gaveUp {
		return emptied == nil
	}
	for wait := flushWait; wait > 0; wait = min(flushWait, time.Until(deadline)) {
		before := q.written.Load()
		select {
		case <-emptied:
			return true
		case <-time.After(wait):
		}
		if q.written.Load() == before {
			break
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.gaveUp = q.emptied != nil
	return !q.gaveUp
}
