package settle

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/stall"
	"github.com/lastcall/lastcall/sqltable/internal/blame"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/sqltable/internal/trouble"
	"github.com/lastcall/lastcall/task"
)

const (
	// A handler whose own statements meet this many deadlocks, or lose this many connections, has failed.
	maxConflicts   = 20
	maxDisconnects = 3
	// A row's lock is waited for through this many tries, about a quarter of a second. Most locks are that brief.
	lockTries = 8
	// markTries is how often a mark that fails is tried before the row gives its worker to another.
	markTries = 3
)

// Handler is the user's part of a transaction.
type Handler struct {
	// Prepare, if set, runs just before Work. Unlike Work's, its statements are lastcall's own.
	Prepare held.Work
	Work    held.Work
	// Control, if set, checks Work's statements without running them.
	Control conn.Work
}

// Current gives the tables and the handler for each try, since the schema may change meanwhile.
type Current func() (*store.Store, Handler)

var (
	errCompletedTwice = fault.New("Handle", "the row's transaction has already ended; use one InTx or SQL per item")
	errEndedByHandler = fault.New("Handle", "the handler ended the transaction itself; leave the commit to InTx")
)

// CompleteWith completes one row together with the user's writes, and returns what the handler should.
func CompleteWith(ctx context.Context, r *held.Receipt, current Current) error {
	if r.Settled() {
		return errCompletedTwice
	}
	h := &handlerTx{receipts: []*held.Receipt{r}}
	return h.run(ctx, current, h.verdict)
}

// handlerTx is a handler's tries at one transaction. Its own verdict is for a row that is alone.
type handlerTx struct {
	store   *store.Store
	handler Handler
	// receipts are those that have no outcome yet.
	receipts []*held.Receipt
	// turns is set for a transaction that rows share.
	turns *Turns

	// waitingSince is when the wait for the first transaction began. It is zero once that is over.
	waitingSince time.Time
	// downSince is when the database was first found unable to complete any row, and gaveUp says that this lasted too long.
	downSince                                         time.Time
	gaveUp                                            bool
	conflicts, disconnects, lockedTries, markFailures int
	// controlFailed says how the last control went.
	controlFailed bool
}

// run tries until every row has an outcome, or verdict returns an error.
// After a commit whose answer was lost it simply tries again: the tokens are gone if the commit happened,
// and the work does not run a second time.
func (h *handlerTx) run(ctx context.Context, current Current, verdict func(context.Context, tried) error) error {
	keys := held.Keys(h.receipts)
	for _, r := range h.receipts {
		r.Reach(held.Settling)
	}
	h.waitingSince = time.Now()
	defer h.stopWaiting()
	h.store, h.handler = current()
	h.store.Locks.HandlersMark.Store(true)
	leave, err := h.store.DB.EnterHandler(ctx)
	if err != nil {
		return task.HandBack(err)
	}
	defer leave()

	for tries := 0; len(h.receipts) > 0; tries++ {
		h.store, h.handler = current()
		try := h.try(ctx)
		if try.err == nil {
			continue // the rows are settled, or the completion asks for another run
		}
		if err := verdict(ctx, try); err != nil {
			return err
		}
		if !conn.BackOff(ctx, tries) {
			return task.HandBack(try.err)
		}
	}
	h.store.Marks.Dismiss(keys)
	return nil
}

// stopWaiting tells the task how much of the handler's time was no work of its own. The task adds up the waits of a call's rows.
func (h *handlerTx) stopWaiting() {
	if !h.waitingSince.IsZero() && len(h.receipts) > 0 {
		h.receipts[0].Waits += time.Since(h.waitingSince)
	}
	h.waitingSince = time.Time{}
}

// tried is what came of one transaction.
type tried struct {
	err error
	// called says that the user's work ran, for this long. usersError says that err is its own.
	called, usersError bool
	took               time.Duration
}

// endedByHandler reports whether the user's work committed or rolled back.
func (t tried) endedByHandler() bool {
	return t.called && errors.Is(t.err, sql.ErrTxDone) && !errors.Is(t.err, conn.ErrLost)
}

func (h *handlerTx) try(ctx context.Context) (t tried) {
	turn := h.turns.take(ctx, h.store.Schema)
	defer turn.release()
	var failedInTime error
	tx := &completion{store: h.store, receipts: h.receipts, lockFirst: true}
	tx.work = func(ctx context.Context, q client.Querier, pending []*held.Receipt) error {
		if err := turn.amongProcesses(ctx, q); err != nil {
			return err
		}
		h.stopWaiting()
		if h.handler.Prepare != nil {
			if err := h.handler.Prepare(ctx, q, pending); err != nil {
				return err
			}
		}
		began := time.Now()
		defer conn.SuspendLimit(ctx)()
		err := h.handler.Work(ctx, q, pending)
		t.called, t.usersError, t.took = true, err != nil, time.Since(began)
		if ctx.Err() == nil {
			failedInTime = err
		}
		for _, r := range pending { // the history's entry is written before the call has ended
			r.Attempt.Took = t.took
		}
		return err
	}
	// A shared transaction holds many locks, so it must not wait long for one more.
	t.err = tx.commit(ctx, conn.Options{Job: "complete a row", Foreign: true, Impatient: h.turns != nil})
	if failedInTime != nil && errors.Is(t.err, conn.ErrTimedOut) {
		t.err = failedInTime // only the rollback ran out of time, and the work's error may ask for an outcome of its own
	}
	if h.receipts = tx.receipts; len(h.receipts) == 0 {
		t.err = nil // whatever failed came after their outcome
	}
	return t
}

// verdict returns the handler's error for a failed try, or nil if the transaction should be tried again.
func (h *handlerTx) verdict(ctx context.Context, t tried) error {
	db := h.store.DB
	class := db.Classify(t.err)
	switch {
	case t.called && errors.Is(t.err, conn.ErrWritesKept):
		return writesKept(t.err)
	case ctx.Err() != nil && !t.called:
		return task.HandBack(t.err)
	case ctx.Err() != nil, errors.Is(t.err, lastcall.ErrConfig):
		return t.err
	case t.endedByHandler():
		return errEndedByHandler
	case errors.Is(t.err, conn.ErrNotBegun):
		return h.whileDown(t.err)
	case class == dialect.Conflict && !t.usersError:
		return h.afterOwnConflict(ctx, t.err)
	case class == dialect.Conflict && !db.Exclusive(): // under the one write lock, such a code can only be another database's
		return countUp(&h.conflicts, maxConflicts, t.err)
	}

	if err := control(ctx, h.store, h.control); err != nil {
		if ctx.Err() != nil && t.usersError {
			return t.err
		}
		h.controlFailed = true
		return h.whileDown(err)
	}
	if h.controlFailed { // the trouble may have ended only after this try
		h.controlFailed = false
		return nil
	}
	lost := errors.Is(t.err, conn.ErrLost) || !t.usersError && class == dialect.Lost
	switch {
	case lost && t.took >= db.IdleLimit():
		return fmt.Errorf("the transaction sat idle for over a lease (%v), and the database ended it; raise the lease, or do slow work before InTx: %w",
			h.store.Schema.Config.Lease, t.err)
	case t.usersError && (lost || class == dialect.ReadOnly && !db.Exclusive()):
		return countUp(&h.disconnects, maxDisconnects, t.err)
	case t.usersError:
		return t.err
	case t.called && class == dialect.Aborted:
		return notCompleted(t.err)
	}
	return h.afterOwnFailure(t)
}

// countUp returns err once it has been called limit times with this count.
func countUp(count *int, limit int, err error) error {
	if *count++; *count < limit {
		return nil
	}
	return err
}

// writesKept makes a row dead, since another try would write again. Only the text of err is kept, as it may ask for another outcome.
func writesKept(err error) error {
	return task.Permanent(errors.New(strings.ReplaceAll(err.Error(), "\n", "; ") + ", since a table that was written has no transactions, so the row is not run again; " +
		"undo those writes by hand, and convert the table with ALTER TABLE ... ENGINE = InnoDB"))
}

func notCompleted(err error) error {
	return fmt.Errorf("the handler returned nil, but its transaction could not be completed: %w", err)
}

func (h *handlerTx) control(ctx context.Context, tx client.Querier) error {
	err := h.store.Marker.MarkNone(ctx, tx)
	if err == nil && h.handler.Control != nil {
		err = h.handler.Control(ctx, tx)
	}
	return err
}

// whileDown waits up to a lease for a database that can complete no row, so that what the handler did before is not repeated.
func (h *handlerTx) whileDown(err error) error {
	st := h.store
	if !st.DB.Inconclusive(err) {
		st.Trouble.DoubtSchema()
	}
	if !errors.Is(err, conn.ErrPoolBusy) {
		st.Trouble.Report(trouble.Refusal, stall.Database, err.Error(), refusalLasts)
	}
	if h.downSince.IsZero() {
		h.downSince = time.Now()
	}
	if h.gaveUp = time.Since(h.downSince) > st.DB.IdleLimit(); h.gaveUp {
		return task.HandBack(err)
	}
	return nil
}

// refusalLasts is how long the database is taken to refuse after it last did. It spans the pause before a row that was handed back is tried again.
const refusalLasts = 2 * time.Second

// afterOwnConflict hands back a row whose lock is not brief, so that it holds no worker.
func (h *handlerTx) afterOwnConflict(ctx context.Context, err error) error {
	st := h.store
	if h.lockedTries++; h.lockedTries < lockTries {
		return nil
	}
	if locked, _ := st.Locks.Find(ctx, st.Rows, held.Keys(h.receipts)); len(locked) == 0 {
		return nil // the next try meets any error again
	}
	return task.HandBack(fmt.Errorf("another transaction holds the row: %w", err))
}

// afterOwnFailure judges a failure of lastcall's own statements for this row, after which the control passed.
func (h *handlerTx) afterOwnFailure(t tried) error {
	st, r := h.store, h.receipts[0]
	verdict := st.Marks.Judge(blame.Evidence{
		Key: r.RowKey(), Err: t.err, Since: time.Now(), Inconclusive: st.DB.Inconclusive(t.err), Proven: chargedBefore(r, t.err),
	})
	if verdict.Charged {
		return notCompleted(t.err)
	}
	if h.markFailures++; h.markFailures < markTries {
		return nil
	}
	r.NotBefore = verdict.RetryIn
	return task.HandBack(fmt.Errorf("the row could not be marked: %w", t.err))
}
