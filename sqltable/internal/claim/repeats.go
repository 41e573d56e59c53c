package claim

import (
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/key"
)

const (
	repeatSlots = 1 << 14
	// A row may come back toleratedRepeats times, each within repeatWindow. Each further time it waits repeatStep longer.
	toleratedRepeats = 3
	repeatWindow     = time.Second
	repeatStep       = 250 * time.Millisecond
	maxRepeatDelay   = 5 * time.Second
)

// repeats notices rows that are pending again, unchanged, right after their mark. A condition such as
// "at < now()" with the mark "at = now()" does that, and passes the check inside the transaction.
type repeats struct {
	// slots are found by the hash of a key. A collision only makes it forget a row.
	slots []repeat
}

type repeat struct {
	row key.Hash
	// forgetAt is in Unix milliseconds.
	forgetAt int64
	count    int
}

// note records that a row with this content was found, and returns how long to put it off.
func (r *repeats) note(k key.Key, content int64, now time.Time) time.Duration {
	if r.slots == nil {
		r.slots = make([]repeat, repeatSlots)
	}
	h := key.NewHash().Key(k)
	slot, row := &r.slots[h%repeatSlots], h^key.Hash(content)
	if slot.row != row || now.UnixMilli() > slot.forgetAt {
		*slot = repeat{row: row}
	}
	slot.count++
	delay := min(time.Duration(max(slot.count-toleratedRepeats, 0))*repeatStep, maxRepeatDelay)
	slot.forgetAt = now.Add(delay + repeatWindow).UnixMilli()
	return delay
}
