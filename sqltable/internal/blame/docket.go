package blame

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/stall"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/trouble"
)

const (
	// failuresToCharge is how often a row must fail before it can be charged.
	failuresToCharge = 3
	// A row that is set aside is tried again after firstRetry, and then ever later, up to LastRetry.
	firstRetry = 250 * time.Millisecond
	LastRetry  = 4 * time.Second
	// signOutlasts is how long after a row's next try was due its trouble is still shown.
	signOutlasts = 3 * time.Second
	// forgetAfter is when a row that was not seen again is taken to be cancelled, or finished by another process.
	forgetAfter = time.Minute
	// maxOpenCases bounds the rows that are set aside before a task stops taking new ones.
	maxOpenCases = 1000
)

// Docket keeps the evidence against the rows for which one statement fails. It is safe for concurrent use.
type Docket struct {
	// verb completes "row 7 cannot be …".
	verb  string
	topic trouble.Topic
	board *trouble.Board
	log   *slog.Logger

	mu    sync.Mutex
	cases map[key.Key]*openCase
	// lastPass is when the latest statement that passed for some row began.
	lastPass, lastWarning time.Time
}

type openCase struct {
	since, lastSeen time.Time
	// failures counts the tries that were conclusive, and since is the start of the first of them.
	tries, failures int
	// anotherPassed says that another row had passed by the time this one was last judged.
	anotherPassed bool
}

// NewDocket returns an empty Docket that reports to board.
func NewDocket(verb string, topic trouble.Topic, board *trouble.Board, log *slog.Logger) *Docket {
	return &Docket{verb: verb, topic: topic, board: board, log: log, cases: map[key.Key]*openCase{}}
}

// Evidence is one failure of the statement for a row alone, after which the control passed.
type Evidence struct {
	Key key.Key
	Err error
	// Since is when a batch with the row first failed.
	Since time.Time
	// Inconclusive says that the failure tells nothing of the row: the connection was lost, or the time ran out.
	Inconclusive bool
	// Proven says that no other row need pass, as when the row was charged with the same error before.
	Proven bool
}

// Verdict says what to do with a row that failed.
type Verdict struct {
	// Charged says that the row is at fault. Otherwise try the statement again after RetryIn.
	Charged bool
	RetryIn time.Duration
}

// Judge adds evidence against a row.
func (d *Docket) Judge(e Evidence) Verdict {
	verdict, warn := d.weigh(e)
	if !e.Inconclusive {
		d.board.DoubtSchema()
	}
	if warn {
		d.log.Warn("a row cannot be "+d.verb+", and is set aside to be tried again", "item", e.Key.String(), "error", e.Err)
	}
	return verdict
}

func (d *Docket) weigh(e Evidence) (verdict Verdict, warn bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now, c := time.Now(), d.cases[e.Key]
	if c == nil || now.Sub(c.lastSeen) > forgetAfter {
		c = new(openCase)
		d.cases[e.Key] = c
	}
	c.lastSeen = now
	if !e.Inconclusive {
		if c.failures++; c.failures == 1 {
			c.since = e.Since
		}
		if c.failures >= failuresToCharge && (e.Proven || c.anotherPassed) {
			d.close(e.Key)
			return Verdict{Charged: true}, false
		}
	}
	// A pass counts only against the row's next try. It may be later than this failure, and mean that the trouble is over.
	c.anotherPassed = c.failures > 0 && d.lastPass.After(c.since)
	verdict.RetryIn = min(firstRetry<<min(c.tries, 8), LastRetry)
	c.tries++
	detail := fmt.Sprintf("row %v cannot be %s, and no other row has shown whether the row or the table is at fault: %v", e.Key, d.verb, e.Err)
	d.board.Report(d.topic, stall.Database, detail, verdict.RetryIn+signOutlasts)
	if warn = now.Sub(d.lastWarning) > time.Minute; warn {
		d.lastWarning = now
	}
	return verdict, warn
}

func (d *Docket) close(k key.Key) {
	delete(d.cases, k)
	if len(d.cases) == 0 {
		d.board.Clear(d.topic)
	}
}

// Passed notes that a statement which began at this time really worked on some row, which is evidence against those that fail.
func (d *Docket) Passed(began time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if began.After(d.lastPass) {
		d.lastPass = began
	}
}

// Dismiss drops the cases against rows that no longer fail.
func (d *Docket) Dismiss(keys []key.Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := 0; i < len(keys) && len(d.cases) > 0; i++ {
		d.close(keys[i])
	}
}

// DismissAll drops every case, because the schema has changed and may have been the cause.
func (d *Docket) DismissAll() {
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.cases)
	d.board.Clear(d.topic)
}

// Full reports whether so many rows are set aside that no new ones should be claimed.
func (d *Docket) Full() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.cases) >= maxOpenCases {
		maps.DeleteFunc(d.cases, func(_ key.Key, c *openCase) bool { return time.Since(c.lastSeen) > 2*LastRetry })
	}
	return len(d.cases) >= maxOpenCases
}

// LeastSuspectFirst sorts items by how often their rows were set aside, so that rows which fail keep no others from being tried.
func LeastSuspectFirst[T any](d *Docket, items []T, keyOf func(T) key.Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.cases) == 0 {
		return
	}
	tries := func(item T) int {
		if c := d.cases[keyOf(item)]; c != nil {
			return c.tries
		}
		return 0
	}
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(tries(a), tries(b)) })
}
