//go:build unix

package rig

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

const accounts = 500

// marks gives the column that each task marks.
var marks = map[string]string{"book": "booked", "announce": "announced"}

// bank is the application under test. Its two tasks share one table: "book" moves
// the money in SQL, and "announce" sends each account's transfers out in order.
type bank struct {
	t        *testing.T
	primary  atomic.Pointer[testenv.DB] // a failover changes it
	receiver *receiver.Receiver
	chance   *rand.Rand
	orders   []transfer // the rig's own record; the transfer with id n is at n-1

	receiverDown atomic.Bool
	fromColumn   string // a fault renames it
	slowestOrder time.Duration
}

type transfer struct{ from, to, amount int }

func newBank(t *testing.T, db *testenv.DB, chance *rand.Rand) *bank {
	for _, statement := range []string{
		"CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance BIGINT NOT NULL DEFAULT 0)",
		"CREATE TABLE transfers (id " + db.Pick(db.Serial(), "INTEGER PRIMARY KEY", "INTEGER PRIMARY KEY") + `, from_id INTEGER NOT NULL, to_id INTEGER NOT NULL, amount INTEGER NOT NULL,
			booked INTEGER NOT NULL DEFAULT 0, announced INTEGER NOT NULL DEFAULT 0)`,
		"CREATE INDEX to_book ON transfers (booked, id)",
		"CREATE INDEX to_announce ON transfers (announced, id)",
		"CREATE INDEX to_announce_by_account ON transfers (from_id, announced, id)",
		// No constraint here would stop a second write, so the audit would see it.
		"CREATE TABLE bookings (transfer_id BIGINT NOT NULL)",
	} {
		db.MustExec(statement)
	}
	rows := make([]string, accounts)
	for id := range rows {
		rows[id] = fmt.Sprintf("(%d)", id)
	}
	db.MustExec("INSERT INTO accounts (id) VALUES " + strings.Join(rows, ", "))
	b := &bank{t: t, chance: chance, fromColumn: "from_id"}
	b.receiver = receiver.New(t, func(d receiver.Delivery) int {
		d.Hold(rand.N(20 * time.Millisecond))
		if b.receiverDown.Load() {
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	})
	b.primary.Store(db)
	return b
}

func (b *bank) db() *testenv.DB { return b.primary.Load() }

// config returns the file of a process. If it is batched, its bookings share transactions.
func (b *bank) config(batched bool) string {
	batching := ""
	if batched {
		batching = "\n    batch: 25\n    shared_transaction: true"
	}
	return fmt.Sprintf(`database: ${DATABASE_URL}
stop: {budget: %v}
admin: {listen: "127.0.0.1:0"}
tasks:
  book:
    table: transfers
    pending: booked = 0
    done: booked = 1
    workers: 2
    lease: %v%s
    sql:
      - UPDATE accounts SET balance = balance - :amount WHERE id = :from_id
      - UPDATE accounts SET balance = balance + :amount WHERE id = :to_id
      - INSERT INTO bookings (transfer_id) VALUES (:id)
  announce:
    table: transfers
    pending: announced = 0
    done: announced = 1
    ordered_by: from_id
    workers: 8
    lease: %[2]v
    webhook: {url: %[4]q, headers: {X-Sender: "${SENDER}"}}
`, budget, lease, batching, b.receiver.URL)
}

// order inserts n transfers.
func (b *bank) order(n int) {
	rows := make([]string, n)
	for i := range rows {
		tr := transfer{from: b.chance.IntN(accounts), to: b.chance.IntN(accounts), amount: 1 + b.chance.IntN(1000)}
		b.orders = append(b.orders, tr)
		rows[i] = fmt.Sprintf("(%d, %d, %d, %d)", len(b.orders), tr.from, tr.to, tr.amount)
	}
	began := time.Now()
	b.db().MustExec("INSERT INTO transfers (id, " + b.fromColumn + ", to_id, amount) VALUES " + strings.Join(rows, ", "))
	b.slowestOrder = max(b.slowestOrder, time.Since(began))
}

// open counts the marks that the two tasks have yet to make.
func (b *bank) open() int {
	return b.db().Int("SELECT (SELECT count(*) FROM transfers WHERE booked = 0) + (SELECT count(*) FROM transfers WHERE announced = 0)")
}

func (b *bank) ints(query string) (values []int) {
	for _, text := range b.db().Strings(query) {
		n, err := strconv.Atoi(text)
		if err != nil {
			b.t.Fatalf("%s: %v", query, err)
		}
		values = append(values, n)
	}
	return values
}

// auditBooks checks the database against the rig's own record of what was ordered.
func (b *bank) auditBooks() {
	booked := make([]int, len(b.orders))
	for _, id := range b.ints("SELECT transfer_id FROM bookings") {
		booked[id-1]++
	}
	if i := slices.IndexFunc(booked, func(n int) bool { return n != 1 }); i >= 0 {
		b.t.Errorf("transfer %d, for one, was booked %d times", i+1, booked[i])
	}

	want := make([]int, accounts)
	for _, tr := range b.orders {
		want[tr.from] -= tr.amount
		want[tr.to] += tr.amount
	}
	for id, balance := range b.ints("SELECT balance FROM accounts ORDER BY id") {
		if balance != want[id] {
			b.t.Errorf("account %d, for one, holds %d and should hold %d", id, balance, want[id])
			break
		}
	}
}

// auditAnnouncements checks the receiver's ledger. An account's calls must come
// one at a time and in order, with the two exceptions that the manual states: a
// frozen process may make its call late, and a call whose sender gave up or died
// may still be running at the receiver.
func (b *bank) auditAnnouncements(frozenAround func(receiver.Delivery) bool) {
	keys := make([]string, len(b.orders))
	for i := range keys {
		keys[i] = strconv.Itoa(i + 1)
	}
	repeats := b.receiver.Audit(keys)

	type call struct {
		receiver.Delivery
		id int
	}
	excused := func(c call) bool { return c.Status == 0 || frozenAround(c.Delivery) }
	var faults []string
	exceptions := 0
	latest := make([]call, accounts)
	for _, d := range b.receiver.All() {
		id, _ := strconv.Atoi(d.Key)
		account := b.orders[id-1].from
		c, before := call{d, id}, latest[account]
		late, overlaps := c.id < before.id, c.Start.Before(before.End)
		switch {
		case late && !excused(c):
			faults = append(faults, fmt.Sprintf("account %d: transfer %d arrived after %d", account, c.id, before.id))
		case overlaps && !excused(c) && !excused(before):
			faults = append(faults, fmt.Sprintf("account %d: transfer %d arrived during %d", account, c.id, before.id))
		case late || overlaps:
			exceptions++
		}
		if !late {
			latest[account] = c
		}
	}
	if len(faults) > 0 {
		b.t.Errorf("%d calls broke their account's order, among them:\n%s", len(faults), strings.Join(faults[:min(10, len(faults))], "\n"))
	}
	b.t.Logf("%d calls were repeats, and %d were out of turn within the stated limits", repeats, exceptions)
}
