// Package faulttest runs a short scenario through a real task on a real database, makes calls to the
// database fail, and audits the outcome. It serves any implementation of a table source that can show it those calls.
//
// The runs take place in fake time, so a hang or a lease costs nothing. A goroutine that waits for a
// sync.Mutex stops that clock, so the code under test must not hold a contended one across a call to the database.
// Crash isolation is shared by all tasks of a process, so the runs take turns: do not call t.Parallel.
package faulttest

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// Subject connects an implementation to a database. It must pass each of its calls to the database through hook.
type Subject func(t *testing.T, db *testenv.DB, hook spydriver.Hook) Pool

// Pool is an implementation's pool of connections.
type Pool interface {
	// Source returns a source as a new process would make it.
	Source(sqltable.Config) task.Source[Row]
	// InTx is the implementation's counterpart of [sqltable.InTx].
	InTx(TxHandler) func(context.Context, task.Item[Row]) error
	// InTxBatch is the counterpart of [sqltable.InTxBatch].
	InTxBatch(TxBatchHandler) func(context.Context, []task.Item[Row]) error
	// CloseIdle closes the connections that are not in use.
	CloseIdle()
}

// TxHandler handles an item. exec runs a statement in the transaction that marks the item's row.
type TxHandler func(it task.Item[Row], exec func(statement string) error) error

// TxBatchHandler is a TxHandler for items that share a transaction.
type TxBatchHandler func(items []task.Item[Row], exec func(statement string) error) error

// Reach says how many of the possible single faults to try. Each costs a run.
type Reach int

const (
	// EachStatement fails the first use of each statement after the start, the first commit of each kind of transaction, and each rollback, in every way.
	EachStatement Reach = iota
	// EachCall fails every call in every way, except that reading a row of a result fails in one way, which goes round.
	EachCall
	// Everything fails every call in every way.
	Everything
)

// faults returns the ways in which to fail a call, which is the ith of its run.
func (r Reach) faults(c call, i int) []faultKind {
	kinds := c.kinds()
	firstUse := c.nth == 1 && slices.Contains([]spydriver.Op{spydriver.Begin, spydriver.Exec, spydriver.Query, spydriver.Commit}, c.op)
	switch {
	case r == EachStatement && (c.starting || !firstUse && c.op != spydriver.Rollback):
		return nil
	case r == EachCall && c.op == spydriver.Next:
		return []faultKind{kinds[i%len(kinds)]}
	}
	return kinds
}

// SingleFaults runs the scenario once for each fault within reach.
func SingleFaults(t *testing.T, subject Subject, db *testenv.DB, shape Shape, reach Reach) {
	t.Helper()
	inFakeTime(t, subject, db, shape, func(s *scenario) {
		var planned, struck int
		for i, target := range s.targets() {
			for _, kind := range reach.faults(target.call, i) {
				planned++
				struck += s.run(&singleFault{target: target.call, kind: kind}, target.firstStart)
			}
		}
		t.Logf("%d single faults struck, of %d planned", struck, planned)
		// A few calls, such as a poll that finds nothing, are not made in every run.
		if struck < planned*3/4 {
			t.Errorf("only %d of %d faults struck", struck, planned)
		}
	})
}

// RandomFaults runs the scenario with several faults at a time, drawn from chance, until count have struck.
func RandomFaults(t *testing.T, subject Subject, db *testenv.DB, shape Shape, chance *rand.Rand, count int) {
	t.Helper()
	inFakeTime(t, subject, db, shape, func(s *scenario) {
		var runs, struck int
		for ; struck < count; runs++ {
			firstStart := chance.IntN(20) == 0
			struck += s.run(newRandomFaults(chance, firstStart), firstStart)
		}
		t.Logf("%d faults struck in %d runs", struck, runs)
	})
}

func inFakeTime(t *testing.T, subject Subject, db *testenv.DB, shape Shape, test func(*scenario)) {
	t.Helper()
	faketime.Test(t, func(t *testing.T) {
		// The clock stops when the test returns, so whatever still waits for a timer gets its time first.
		defer time.Sleep(time.Minute)
		test(newScenario(t, subject, db.Reopen(t), shape))
	})
}

// target is a call of a run without faults.
type target struct {
	call
	// firstStart says that the call is made only where there is no side table and no open connection yet.
	firstStart bool
}

// targets lists the calls of a usual start and what follows it, and then those that only a first start makes.
func (s *scenario) targets() (targets []target) {
	var first, usual survey
	s.run(&first, true)
	s.run(&usual, false)
	if s.t.Failed() {
		s.t.Fatal("the scenario fails even without faults")
	}
	for _, c := range usual.calls {
		targets = append(targets, target{call: c})
	}
	for _, c := range first.calls {
		if (c.starting || c.op == spydriver.Connect) && !slices.Contains(usual.calls, c) {
			targets = append(targets, target{call: c, firstStart: true})
		}
	}
	return targets
}
