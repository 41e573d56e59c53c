package drill

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// Mode is how clients use their connections. Each meets a different race.
type Mode string

// The client modes.
const (
	KeepAlive      Mode = "keep-alive" // one connection, requests back to back
	Pauses         Mode = "pauses"     // one connection, idle for up to maxPause between requests
	NewConnections Mode = "new"        // a connection per request
)

// Modes lists every Mode.
var Modes = []Mode{KeepAlive, Pauses, NewConnections}

const (
	maxPause    = 50 * time.Millisecond
	redialPause = 20 * time.Millisecond
	// maxAttempts bounds a round's load and the memory that records it.
	maxAttempts = 500_000
)

// connection sends one request at a time.
type connection interface {
	// usable reports whether the server has not closed it, as far as can be seen.
	usable() bool
	// send makes one attempt, and reports whether the connection can carry another.
	send(context.Context) (a attempt, again bool)
	close()
}

// load is the clients of one round.
type load struct {
	target *target
	mode   Mode
	gap    time.Duration

	begun    atomic.Int64
	halted   atomic.Bool
	cancel   context.CancelFunc
	clients  sync.WaitGroup
	attempts [][]attempt // by client; complete after finish
}

func startLoad(ctx context.Context, t *target, mode Mode, clients int, gap time.Duration) *load {
	l := &load{target: t, mode: mode, gap: gap, attempts: make([][]attempt, clients)}
	ctx, l.cancel = context.WithCancel(ctx)
	for i := range clients {
		l.clients.Go(func() { l.attempts[i] = l.client(ctx) })
	}
	return l
}

// halt starts no more attempts.
func (l *load) halt() { l.halted.Store(true) }

// exhausted reports whether the clients stopped at maxAttempts.
func (l *load) exhausted() bool { return l.begun.Load() > maxAttempts }

// finish halts, gives the attempts under way the grace to end, and cancels the rest.
func (l *load) finish(grace time.Duration) {
	l.halt()
	defer l.cancel()
	defer time.AfterFunc(grace, l.cancel).Stop()
	l.clients.Wait()
}

func (l *load) client(ctx context.Context) (attempts []attempt) {
	var conn connection
	for ctx.Err() == nil && !l.halted.Load() && l.begun.Add(1) <= maxAttempts {
		var a attempt
		a, conn = l.try(ctx, conn)
		a.end = time.Now()
		attempts = append(attempts, a)
		switch {
		case a.outcome == refused:
			time.Sleep(redialPause)
		case l.mode == Pauses:
			time.Sleep(rand.N(maxPause))
		}
	}
	if conn != nil {
		conn.close()
	}
	return attempts
}

// try makes one attempt on conn, or on a new connection if conn is nil. It
// returns the connection for the next attempt, if there is one.
func (l *load) try(ctx context.Context, conn connection) (attempt, connection) {
	start := time.Now()
	if conn == nil {
		var err error
		if conn, err = l.target.dial(ctx); err != nil {
			return attempt{outcome: refused, start: start}, nil
		}
	}
	a, again := attempt{outcome: closed, start: start}, false
	if conn.usable() {
		// On a network, a close is on its way for a while before a client can
		// see it. Loopback has no such time unless the client adds it.
		time.Sleep(l.gap)
		a, again = conn.send(ctx)
	}
	if !again || l.mode == NewConnections {
		conn.close()
		return a, nil
	}
	return a, conn
}
