package blame

import (
	"cmp"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/trouble"
)

var errRefused = errors.New("refused")

// table is a statement over numbered rows, with what goes wrong in it.
type table struct {
	bad map[int]bool
	// down fails the control too.
	down bool
	// perRow and perBatch are what the statement costs, and serverLimit is when the server gives up on it.
	perRow, perBatch, serverLimit time.Duration

	size   *Size
	passed []int
	tries  int
}

func (tb *table) run(t *testing.T, rows int) (Outcome[int], error) {
	items := make([]int, rows)
	for i := range items {
		items[i] = i
	}
	tb.size = cmp.Or(tb.size, NewSize(2000, 10*time.Second))
	return Bisect(t.Context(), items, Statement[int]{Try: tb.try, Size: tb.size, Control: func() error {
		return map[bool]error{true: errRefused}[tb.down]
	}})
}

func (tb *table) try(batch []int, limit time.Duration) error {
	tb.tries++
	cost := tb.perBatch + time.Duration(len(batch))*tb.perRow
	switch {
	case tb.serverLimit > 0 && cost > tb.serverLimit:
		time.Sleep(tb.serverLimit)
		return errRefused
	case limit > 0 && cost > limit:
		time.Sleep(limit)
		return conn.ErrTimedOut
	}
	time.Sleep(cost)
	if tb.down || slices.ContainsFunc(batch, func(row int) bool { return tb.bad[row] }) {
		return errRefused
	}
	tb.passed = append(tb.passed, batch...)
	return nil
}

func TestBisectFindsExactlyTheRowsThatFail(t *testing.T) {
	chance := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		rows, tb := 1+chance.IntN(500), &table{bad: map[int]bool{}}
		for range chance.IntN(8) {
			tb.bad[chance.IntN(rows)] = true
		}
		out, err := tb.run(t, rows)
		wrong := slices.ContainsFunc(out.Failed, func(f Failure[int]) bool { return !tb.bad[f.Item] })
		if err != nil || wrong || len(out.Failed) != len(tb.bad) || len(tb.passed) != rows-len(tb.bad) {
			t.Fatalf("of %d rows %v are bad; got %v, %d passed, %v", rows, tb.bad, out.Failed, len(tb.passed), err)
		}
	}
}

func TestAFailedControlBlamesNoRowAndShrinksNothing(t *testing.T) {
	tb := &table{down: true}
	if out, err := tb.run(t, 1000); err == nil || len(out.Failed) > 0 || tb.tries != 1 || tb.size.rows() != 2000 {
		t.Errorf("%v, %v after %d tries", out, err, tb.tries)
	}
}

func TestWhenEveryRowFailsMostAreLeftUntried(t *testing.T) {
	tb := &table{bad: map[int]bool{}}
	for row := range 2000 {
		tb.bad[row] = true
	}
	if out, _ := tb.run(t, 2000); len(out.Failed) != maxLoneFailures || len(out.Failed)+len(out.Untried) != 2000 {
		t.Errorf("%d failed and %d are untried", len(out.Failed), len(out.Untried))
	}
}

func TestABatchThatRanOutOfTimeIsNoEvidenceAgainstItsRows(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		tb := &table{perRow: time.Second, bad: map[int]bool{9: true}}
		began := time.Now()
		out, err := tb.run(t, 10)
		if err != nil || len(out.Failed) != 1 {
			t.Fatalf("%v, %v", out.Failed, err)
		}
		// The first batch runs out of time after a third of the lease. Only the last few rows are in a batch that is refused.
		if since := out.Failed[0].Since.Sub(began); since < 10*time.Second {
			t.Errorf("the row is suspect since %v after the start", since)
		}
	})
}

func TestSlowStatementsRunAtAboutTheirOwnPace(t *testing.T) {
	for name, c := range map[string]struct {
		table table
		most  time.Duration
	}{
		"20 ms a row":                      {table{perRow: 20 * time.Millisecond}, 66 * time.Second},
		"the same, with a server's limit":  {table{perRow: 20 * time.Millisecond, serverLimit: time.Second}, 75 * time.Second},
		"5 s a batch, whatever its length": {table{perBatch: 5 * time.Second}, 70 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			faketime.Test(t, func(t *testing.T) {
				began := time.Now()
				out, err := c.table.run(t, 3000)
				if took := time.Since(began); err != nil || len(out.Failed) > 0 || len(c.table.passed) != 3000 || took > c.most {
					t.Errorf("%d rows in %v; %v, %v", len(c.table.passed), took, out.Failed, err)
				}
			})
		})
	}
}

func TestARowIsChargedOnlyOnEvidence(t *testing.T) {
	const fail, vague, proven, otherPasses, passes = "fails", "loses its connection", "fails as it was charged before", "another passes", "passes"
	for _, c := range []struct {
		story   []string
		charged bool
	}{
		{[]string{fail, fail, fail, fail, fail}, false},
		{[]string{otherPasses, fail, fail, fail}, false},
		{[]string{fail, otherPasses, fail}, false},
		{[]string{fail, otherPasses, fail, fail}, true},
		// A failure is judged some time after it happened, so the last one here may be older than the pass.
		{[]string{fail, fail, fail, otherPasses, fail}, false},
		{[]string{fail, fail, fail, otherPasses, fail, fail}, true},
		{[]string{fail, otherPasses, vague, vague, vague}, false},
		{[]string{vague, otherPasses, fail, fail, fail}, false},
		{[]string{vague, otherPasses, vague, fail, fail, fail}, false},
		{[]string{vague, fail, otherPasses, fail, fail}, true},
		{[]string{fail, otherPasses, fail, passes, fail}, false},
		{[]string{proven, proven}, false},
		{[]string{proven, proven, proven}, true},
	} {
		faketime.Test(t, func(t *testing.T) {
			board, row := new(trouble.Board), key.Int(7)
			docket, charged := NewDocket("marked", trouble.Marks, board, slog.New(slog.DiscardHandler)), false
			for _, step := range c.story {
				time.Sleep(time.Second)
				switch step {
				case otherPasses:
					docket.Passed(time.Now())
				case passes:
					docket.Dismiss([]key.Key{row})
				default:
					charged = docket.Judge(Evidence{Key: row, Err: errRefused, Since: time.Now(), Inconclusive: step == vague, Proven: step == proven}).Charged
				}
			}
			if _, sign := board.First(); charged != c.charged || charged != (sign.Cause == "") {
				t.Errorf("%q: charged is %v, and the board says %q", c.story, charged, sign.Detail)
			}
			time.Sleep(LastRetry + signOutlasts)
			if _, sign := board.First(); sign.Cause != "" {
				t.Errorf("%q: the sign outlived its cause", c.story)
			}
		})
	}
}
