package faulttest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/spydriver"
)

const (
	// longestHang ends a hang that its caller never gives up on, as the operating system would in the end.
	longestHang = 5 * lease / 2
	// maxCalls is far beyond what a run needs. Without it, code that spins would stop the fake clock for ever.
	maxCalls = 20_000
)

var errUnknown = errors.New("injected: an error that no dialect knows")

// strike is a fault that happened.
type strike struct {
	kind faultKind
	call call
}

// injector applies a plan to the calls of one run.
type injector struct {
	plan plan
	// ctx ends with the run. The injector ends it too, if the run spins.
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu        sync.Mutex // guards the plan and all below
	starting  bool
	seen      map[call]int               // by the call without its nth
	written   map[context.Context]string // the writes of each open transaction
	calls     int
	strikes   []strike
	lastFault time.Time // when it ended
}

func (in *injector) setStarting(starting bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.starting = starting
}

// hook is the [spydriver.Hook] of the run.
func (in *injector) hook(ctx context.Context, c *spydriver.Call) error {
	kind := in.decide(c)
	c.SQL = withFakeClock(c.SQL)
	switch kind {
	case noFault:
		return c.Proceed()
	case unknownError:
		return errUnknown
	case hang:
		err := in.hang(ctx, c)
		c.Disconnect()
		return err
	case lostAnswer:
		_ = c.Proceed() // nobody hears it
	case lostConnection:
	}
	c.Disconnect()
	return fmt.Errorf("injected: %w", io.ErrUnexpectedEOF)
}

func (in *injector) decide(c *spydriver.Call) faultKind {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.calls++; in.calls == maxCalls {
		in.cancel(fmt.Errorf("the task made %d calls to the database, the last of them %s %s", maxCalls, c.Op, c.SQL))
	}
	if in.ctx.Err() != nil {
		return noFault
	}
	named := in.name(c)
	kind := in.plan.faultFor(named)
	if kind != noFault {
		in.strikes, in.lastFault = append(in.strikes, strike{kind, named}), time.Now()
	}
	return kind
}

func (in *injector) name(c *spydriver.Call) call {
	named := call{op: c.Op, statement: withoutDigits(c.SQL), starting: in.starting}
	writes := c.Op == spydriver.Exec && !isSetting(c.SQL)
	switch {
	case writes && c.Tx == nil:
		named.commits = true
	case writes:
		in.written[c.Tx] += named.statement + "; "
	case c.Op == spydriver.Commit, c.Op == spydriver.Rollback:
		named.statement = in.written[c.Tx]
		named.commits = c.Op == spydriver.Commit && named.statement != ""
		delete(in.written, c.Tx)
	}
	in.seen[named]++
	named.nth = in.seen[named]
	return named
}

func (in *injector) hang(ctx context.Context, c *spydriver.Call) (err error) {
	// database/sql rolls back when a transaction's context ends, and would wait for this call behind a mutex.
	tx := c.Tx
	if tx == nil {
		tx = ctx
	}
	select {
	case <-ctx.Done():
		err = ctx.Err()
	case <-tx.Done():
		err = tx.Err()
	case <-in.ctx.Done():
		err = io.ErrUnexpectedEOF
	case <-time.After(longestHang):
		err = io.ErrUnexpectedEOF
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.lastFault = time.Now()
	return fmt.Errorf("injected hang: %w", err)
}

func (in *injector) struck() (strikes []strike, lastEnded time.Time) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.strikes, in.lastFault
}

func isSetting(statement string) bool {
	return strings.HasPrefix(statement, "SET ") || strings.HasPrefix(statement, "PRAGMA ")
}

func withoutDigits(statement string) string {
	kept := make([]byte, 0, len(statement))
	for _, b := range []byte(statement) {
		if (b < '0' || b > '9') && b != '-' {
			kept = append(kept, b)
		}
	}
	return string(kept)
}

// clocks are how lastcall reads the clock of each database, and how to give that database a time in its place.
var clocks = []struct{ reading, layout string }{
	{"julianday('now')", "julianday('2006-01-02 15:04:05.000')"},
	{"statement_timestamp()", "timestamptz '2006-01-02 15:04:05.000Z'"},
	{"UTC_TIMESTAMP(3)", "TIMESTAMP '2006-01-02 15:04:05.000'"},
}

// withFakeClock makes leases and delays, which go by the database's clock, pass in fake time too.
func withFakeClock(statement string) string {
	for _, clock := range clocks {
		if strings.Contains(statement, clock.reading) {
			return strings.ReplaceAll(statement, clock.reading, time.Now().UTC().Format(clock.layout))
		}
	}
	return statement
}
