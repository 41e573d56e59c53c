// Package outbox is the scene that the fault tests share: a table of notes, a
// receiver, and real processes that push the one to the other.
package outbox

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

// Slack is what a bound on time allows for a busy machine. Each test keeps the
// wrong behaviour well beyond its bound plus this.
const Slack = 3 * time.Second

// Outbox is a database with two tables, and the receiver of its notes.
//
//	notes(id, body, pushed, version)  pending while pushed = 0
//	receipts(note_id)                 written with the mark, if Config.Receipts
//
// Nothing in receipts is unique, so a write that is made twice shows.
type Outbox struct {
	DB       *testenv.DB
	Receiver *receiver.Receiver

	t testing.TB
}

// New creates the tables in db. answer is as for [receiver.New].
func New(t testing.TB, db *testenv.DB, answer func(receiver.Delivery) int) *Outbox {
	t.Helper()
	db.MustExec("CREATE TABLE notes (id " + db.Serial() + ", body TEXT, pushed INTEGER NOT NULL DEFAULT 0, version INTEGER NOT NULL DEFAULT 0)")
	db.MustExec("CREATE TABLE receipts (note_id BIGINT NOT NULL)")
	return &Outbox{DB: db, Receiver: receiver.New(t, answer), t: t}
}

// Add inserts n notes with the given body.
func (o *Outbox) Add(n int, body string) {
	o.t.Helper()
	for ; n > 0; n -= 500 {
		rows := min(n, 500)
		o.DB.MustExec("INSERT INTO notes (body) VALUES (?)"+strings.Repeat(", (?)", rows-1), slices.Repeat([]any{body}, rows)...)
	}
}

// Pending counts the notes that are not marked.
func (o *Outbox) Pending() int {
	o.t.Helper()
	return o.DB.Int("SELECT count(*) FROM notes WHERE pushed = 0")
}

// Marked returns the keys of the notes that are.
func (o *Outbox) Marked() []string {
	o.t.Helper()
	return o.DB.Strings("SELECT id FROM notes WHERE pushed = 1 ORDER BY id")
}

// WaitPending waits until no more than n notes are pending. It fails the test
// only once their number has stood still for [testenv.Patience].
func (o *Outbox) WaitPending(n int) {
	o.t.Helper()
	testenv.CountDown(o.t, "the pending notes", n, o.Pending)
}

// Audit checks the marked notes against the receiver's ledger, and returns the
// number of repeats.
func (o *Outbox) Audit() (repeats int) {
	o.t.Helper()
	return o.Receiver.Audit(o.Marked())
}

// AuditOnce is Audit for a run in which nothing may repeat.
func (o *Outbox) AuditOnce() {
	o.t.Helper()
	if repeats := o.Audit(); repeats > 0 {
		o.t.Errorf("%d of %d deliveries were repeats", repeats, o.Receiver.Len())
	}
}

// AuditReceipts checks that a marked note has one receipt, and any other none.
func (o *Outbox) AuditReceipts() {
	o.t.Helper()
	receipts, marked := o.DB.Strings("SELECT note_id FROM receipts ORDER BY note_id"), o.Marked()
	if !slices.Equal(receipts, marked) {
		o.t.Errorf("%d marked notes have %d receipts, for %d distinct notes", len(marked), len(receipts), len(slices.Compact(receipts)))
	}
}

// Gate holds deliveries until it is opened.
type Gate chan struct{}

// Open lets every delivery through, now and later.
func (g Gate) Open() { close(g) }

// Pass blocks until the gate is open or the sender of d has gone.
func (g Gate) Pass(d receiver.Delivery) {
	select {
	case <-g:
	case <-d.Gone:
	}
}

// AtMost fails the test if took is over bound by more than [Slack].
func AtMost(t testing.TB, what string, took, bound time.Duration) {
	t.Helper()
	if took > bound+Slack {
		t.Errorf("%s took %v, want at most %v", what, took.Round(time.Millisecond), bound)
	}
}

// Rand is [testenv.Rand].
func Rand(t testing.TB) *rand.Rand {
	t.Helper()
	return testenv.Rand(t)
}
