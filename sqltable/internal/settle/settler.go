// Package settle is the second half of the protocol: it records what became of each delivery.
//
// Every statement tests the entry's token, so repeating one changes nothing, and a process that lost its lease can change nothing.
package settle

import (
	"context"
	"fmt"

	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/task"
)

// Settler records a task's results. It is safe for concurrent use.
type Settler struct {
	store               *store.Store
	parker              parker
	completing, burying recording
}

// New returns a Settler.
func New(st *store.Store) *Settler {
	return &Settler{store: st, parker: parker{store: st, checkEdits: st.Schema.Fingerprinted()}, completing: completing(st), burying: burying(st)}
}

// sorted is the receipts of some results, by what must be done with them.
type sorted struct {
	done, dead []*held.Receipt
	parked     map[parking][]*held.Receipt
}

// Settle is task.Session.Settle.
func (s *Settler) Settle(ctx context.Context, results []task.Result) error {
	receipts := make([]*held.Receipt, len(results))
	todo := sorted{done: make([]*held.Receipt, 0, len(results)), parked: map[parking][]*held.Receipt{}}
	for i, result := range results {
		r, ok := result.Receipt.(*held.Receipt)
		if !ok || r.Claim.Set != s.store.Held {
			return task.Permanent(fmt.Errorf("result %d carries a receipt that is not from this session", i))
		}
		receipts[i] = r
		r.Reach(held.Settling)
		todo.add(r, result)
	}

	err := s.parker.park(ctx, todo.parked)
	if err == nil {
		err = s.completing.run(ctx, todo.done)
	}
	if err == nil {
		err = s.burying.run(ctx, todo.dead)
	}
	if refused := endRecorded(receipts, results); err == nil && len(refused) > 0 {
		return refused
	}
	return err
}

func (s *sorted) add(r *held.Receipt, result task.Result) {
	how := parking{outcome: result.Outcome, delay: roundUp(result.Delay)}
	if result.Err != nil && result.Outcome != task.HandedBack {
		how.reason = rows.Storable(result.Err.Error(), maxErrorBytes)
	}
	if result.Outcome == task.Abandoned { // its handler may still be writing to the receipt
		s.parked[how] = append(s.parked[how], r)
		return
	}
	if r.Settled() {
		return
	}
	r.Refusal = nil
	how.delay = max(how.delay, r.NotBefore)
	if result.Outcome == task.HandedBack && r.Claim.Starved() {
		// Its lease is left to lapse, which counts as a crash. Otherwise a handler that holds the only connection would be cancelled and run again for ever.
		r.Reach(held.Recorded)
		return
	}
	switch result.Outcome {
	case task.Done:
		s.done = append(s.done, r)
	case task.Dead:
		r.Reason = how.reason
		s.dead = append(s.dead, r)
	default:
		s.parked[how] = append(s.parked[how], r)
	}
}

// endRecorded ends the deliveries whose outcome the database has, and returns the refusals by the result's index.
func endRecorded(receipts []*held.Receipt, results []task.Result) task.BatchError {
	refused := task.BatchError{}
	for i, r := range receipts {
		if results[i].Outcome == task.Abandoned {
			continue
		}
		if r.Settled() {
			r.End(results[i].Outcome == task.Done && r.Refusal == nil)
		}
		if r.Refusal != nil {
			refused[i] = r.Refusal
		}
	}
	return refused
}
