package faulttest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lastcall/lastcall/task"
)

// Row is a row of the scenario's table.
type Row struct {
	N int `db:"n"`
}

// The rows, by what their handler does.
const (
	succeeds = iota + 1
	// failsOnce fails its first attempt. Its second lasts long enough to need its lease renewed.
	failsOnce
	// isBooked writes to the ledger in the transaction that marks it.
	isBooked
	dies
)

var errFatal = errors.New("the receiver refuses this row")

// history is what happened to one row.
type history struct {
	calls int
	ids   map[string]bool
	// failed holds the attempts in which the handler, or a statement of its own, failed. Only those may be charged.
	failed      map[int]bool
	lastAttempt int
	succeeded   bool
}

// handler handles the rows of one run, and keeps their histories.
type handler struct {
	// The task gets either one or batch.
	one, book func(context.Context, task.Item[Row]) error
	batch     func(context.Context, []task.Item[Row]) error

	mu   sync.Mutex
	rows map[int]*history
}

func newHandler(pool Pool, batched bool) *handler {
	h := &handler{rows: map[int]*history{}}
	for n := succeeds; n <= dies; n++ {
		h.rows[n] = &history{ids: map[string]bool{}, failed: map[int]bool{}}
	}
	if batched {
		h.batch = pool.InTxBatch(h.bookAll)
		return h
	}
	h.one = h.handle
	h.book = pool.InTx(func(it task.Item[Row], exec func(string) error) error {
		return h.note(it, exec(fmt.Sprintf("INSERT INTO ledger VALUES (%d)", it.Value.N)))
	})
	return h
}

func (h *handler) handle(ctx context.Context, it task.Item[Row]) error {
	if it.Value.N == isBooked {
		return h.book(ctx, it)
	}
	return h.note(it, act(it))
}

// act is what a row's handler does outside the database.
func act(it task.Item[Row]) error {
	switch n := it.Value.N; {
	case n == dies:
		return task.Permanent(errFatal)
	case n == failsOnce && it.Attempt == 1:
		return errors.New("the receiver is busy")
	case n == failsOnce:
		time.Sleep(lease * 2 / 5)
	}
	return nil
}

// bookAll notes a failure only for a row that is alone, since no other may be charged.
func (h *handler) bookAll(items []task.Item[Row], exec func(string) error) error {
	for _, it := range items {
		err := act(it)
		if err == nil {
			err = exec(fmt.Sprintf("INSERT INTO ledger VALUES (%d)", it.Value.N))
		}
		if err == nil || len(items) == 1 {
			_ = h.note(it, err) // it returns err
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// note records one call of the user's code, and returns its error.
func (h *handler) note(it task.Item[Row], err error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	row := h.rows[it.Value.N]
	row.calls++
	row.ids[it.ID] = true
	row.lastAttempt = max(row.lastAttempt, it.Attempt)
	if err != nil {
		row.failed[it.Attempt] = true
	} else {
		row.succeeded = true
	}
	return err
}
