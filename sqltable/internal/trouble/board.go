// Package trouble keeps what a session knows to be wrong, for its task to show.
package trouble

import (
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/stall"
)

// Topic is one way in which work can be held up. When several apply, the first is shown.
type Topic int

const (
	// Misfit means that the config no longer fits the database.
	Misfit Topic = iota
	// TableLock means that statements wait for a lock on a whole table.
	TableLock
	// Refusal means that the database refuses a statement for no row at all.
	Refusal
	// Marks and Reads mean that some rows are set aside because that statement fails for them.
	Marks
	Reads
	// RowLocks means that some rows are locked by someone else.
	RowLocks
	// Groups means that everything left waits behind a dead row.
	Groups
	topics
)

// Board is where a session's parts report trouble. It is safe for concurrent use.
type Board struct {
	mu      sync.Mutex
	reports [topics]report
	doubted bool
	failure error
}

type report struct {
	sign    stall.Sign
	expires time.Time
}

// Report notes trouble. Unless it is reported again it is forgotten after lasts, so that no sign outlives its cause.
func (b *Board) Report(topic Topic, cause stall.Cause, detail string, lasts time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now, r := time.Now(), &b.reports[topic]
	if now.After(r.expires) {
		r.sign.Since = now
	}
	r.sign.Cause, r.sign.Detail = cause, detail
	if expires := now.Add(lasts); expires.After(r.expires) {
		r.expires = expires
	}
}

// Clear notes that trouble is over.
func (b *Board) Clear(topic Topic) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reports[topic] = report{}
}

// First returns the trouble to show, or a zero Sign.
func (b *Board) First() (Topic, stall.Sign) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for topic, r := range b.reports {
		if time.Now().Before(r.expires) {
			return Topic(topic), r.sign
		}
	}
	return 0, stall.Sign{}
}

// DoubtSchema asks for the schema to be loaded again, after something that a change of it could explain.
func (b *Board) DoubtSchema() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.doubted = true
}

// TakeDoubt reports whether DoubtSchema was called since it last did.
func (b *Board) TakeDoubt() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	doubted := b.doubted
	b.doubted = false
	return doubted
}

// Fail notes a fault that must end the task.
func (b *Board) Fail(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failure = err
}

// Failure returns what was given to Fail, or nil.
func (b *Board) Failure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failure
}
