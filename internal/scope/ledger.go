package scope

import (
	"sync"
	"time"
)

// Outcome is how a piece of work ended. The values are those of lastcall.Outcome.
type Outcome int

// The outcomes.
const (
	Finished Outcome = iota
	HandedBack
	Lost
)

// maxLosses bounds the lost items remembered by name; all are counted.
const maxLosses = 1000

// Open is work that has begun and not ended.
type Open struct {
	ID    string
	Began time.Time
	// Lane is the label of the goroutine doing it, if known. See [Lane].
	Lane string
}

// Loss is work that ended as Lost.
type Loss struct {
	Open
	Ended time.Time
}

// Tally is a service's work so far. Counts only grow.
type Tally struct {
	Finished, HandedBack, Lost int64
	Running                    []Open
}

// Ledger counts one service's work. The zero value is ready, and safe for concurrent use.
type Ledger struct {
	mu     sync.Mutex // guards all below, and the links of every Entry
	counts [Lost + 1]int64
	newest *Entry
	losses []Loss
	watch  func() Tally
}

// Entry is one piece of open work in a Ledger.
type Entry struct {
	open         Open
	ledger       *Ledger
	older, newer *Entry
	ended        bool
}

// Begin opens a piece of work.
func (l *Ledger) Begin(open Open) *Entry {
	e := &Entry{open: open, ledger: l}
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.older = l.newest; e.older != nil {
		e.older.newer = e
	}
	l.newest = e
	return e
}

// End closes the work. Only the first call counts, and a nil Entry does nothing.
func (e *Entry) End(outcome Outcome) {
	if e == nil {
		return
	}
	l := e.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.ended {
		return
	}
	e.ended = true
	if e.older != nil {
		e.older.newer = e.newer
	}
	if e.newer != nil {
		e.newer.older = e.older
	} else {
		l.newest = e.older
	}
	e.older, e.newer = nil, nil
	if outcome == Finished || outcome == HandedBack {
		l.counts[outcome]++
	} else {
		l.lose(e.open)
	}
}

// Add counts n pieces of work that were never begun one by one. To name a lost one, use Lose.
func (l *Ledger) Add(outcome Outcome, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[outcome] += int64(n)
}

// Lose counts one piece of work as lost and names it in the report.
func (l *Ledger) Lose(open Open) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lose(open)
}

func (l *Ledger) lose(open Open) {
	l.counts[Lost]++
	if len(l.losses) < maxLosses {
		l.losses = append(l.losses, Loss{open, time.Now()})
	}
}

// Watch adds the service's own tally to the ledger's, in place of any earlier one.
// It is for work too brief to pay for Begin. The function must not block, and may
// be called after the service has returned.
func (l *Ledger) Watch(tally func() Tally) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watch = tally
}

// Tally returns the counts and the open work.
func (l *Ledger) Tally() Tally {
	l.mu.Lock()
	t := Tally{Finished: l.counts[Finished], HandedBack: l.counts[HandedBack], Lost: l.counts[Lost]}
	for e := l.newest; e != nil; e = e.older {
		t.Running = append(t.Running, e.open)
	}
	watch := l.watch
	l.mu.Unlock()
	if watch != nil {
		w := watch()
		t.Finished += w.Finished
		t.HandedBack += w.HandedBack
		t.Lost += w.Lost
		t.Running = append(t.Running, w.Running...)
	}
	return t
}

// TakeLosses returns the losses named since the last call.
func (l *Ledger) TakeLosses() []Loss {
	l.mu.Lock()
	defer l.mu.Unlock()
	losses := l.losses
	l.losses = nil
	return losses
}
