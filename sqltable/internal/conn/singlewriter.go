package conn

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

const (
	// After writing for longestRun, a process leaves the lock free for restBetweenRuns, since other processes get it only by polling.
	longestRun      = 100 * time.Millisecond
	restBetweenRuns = 2 * time.Millisecond
	// refusalLasts is how long a refusal of the lock is taken to hold. It is far above the pause between two tries.
	refusalLasts = 500 * time.Millisecond
)

// singleWriter is the locking of SQLite, where one transaction at a time may write.
type singleWriter struct {
	// writer queues this process's transactions, so that only one polls for the lock. It guards the two times.
	writer            turn
	runBegan, freedAt time.Time
	// handler lets one handler at a time ask for the lock, so that the others hold no connection.
	handler turn

	mu          sync.Mutex // guards all below
	state       LockState
	lastRefusal time.Time
}

func newSingleWriter() *singleWriter { return &singleWriter{writer: newTurn(), handler: newTurn()} }

func (*singleWriter) exclusive() bool { return true }

func (w *singleWriter) enter(ctx context.Context) error {
	if err := w.writer.take(ctx); err != nil {
		return err
	}
	now := time.Now()
	if now.Sub(w.freedAt) >= restBetweenRuns {
		w.runBegan = now
	} else if now.Sub(w.runBegan) > longestRun {
		time.Sleep(restBetweenRuns)
		w.runBegan = time.Now()
	}
	return nil
}

func (w *singleWriter) began(lockedOut bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !lockedOut {
		w.state = LockState{Ours: true}
		return
	}
	now := time.Now()
	if w.state.TheirsSince.IsZero() || now.Sub(w.lastRefusal) > refusalLasts {
		w.state.TheirsSince = now
	}
	w.lastRefusal = now
}

func (w *singleWriter) leave() {
	w.mu.Lock()
	w.state.Ours = false
	w.mu.Unlock()
	w.freedAt = time.Now()
	w.writer.release()
}

// enterHandler gives the turn up when ctx ends, so that a handler that ignores its cancellation blocks no other.
func (w *singleWriter) enterHandler(ctx context.Context) (func(), error) {
	if err := w.handler.take(ctx); err != nil {
		return nil, err
	}
	release := sync.OnceFunc(w.handler.release)
	stop := context.AfterFunc(ctx, release)
	return func() {
		stop()
		release()
	}, nil
}

// afterConflict polls for the lock fast enough to catch a peer's rest, until it is plainly a long wait.
func (*singleWriter) afterConflict(opts Options, begun bool, tries int) (int, bool) {
	if !begun {
		return min(tries/1000, 4), true
	}
	return tries, !opts.Foreign
}

// end waits for finish however long it takes, since the next writer cannot begin before.
func (*singleWriter) end(_ context.Context, finish func() error) error { return finish() }

// abort keeps the connection if it can: a database in memory would go with it.
func (*singleWriter) abort(conn client.Conn) bool {
	_, err := conn.Exec(context.Background(), "ROLLBACK")
	if err == nil || strings.Contains(err.Error(), "no transaction is active") {
		return false
	}
	conn.Discard()
	return true
}

func (w *singleWriter) lockState() LockState {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.lastRefusal) > refusalLasts {
		return LockState{Ours: w.state.Ours}
	}
	return w.state
}

// renewalGrace is longer after a wait, because the owner was waiting too, and by now polls slowly.
func (*singleWriter) renewalGrace(lease time.Duration, waited bool) time.Duration {
	if waited {
		return lease / 3
	}
	return min(lease/3, 250*time.Millisecond)
}
