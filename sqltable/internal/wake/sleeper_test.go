package wake

import (
	"context"
	"testing"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// bed runs a sleeper on a clock of its own, and is its lock.
type bed struct {
	*sleeper
	now, lastWork time.Time
	// others is who has the lock, if it is not free.
	others dialect.Holder
	held   int
	wakes  int
}

func newBed(others dialect.Holder) *bed {
	b := &bed{now: time.Unix(1e9, 0), others: others}
	b.sleeper = &sleeper{lock: b, wake: func() { b.wakes++ }, worked: func() time.Time { return b.lastWork }}
	b.pass(time.Second)
	return b
}

func (b *bed) try(context.Context) (dialect.Holder, error) {
	if b.others != 0 {
		return b.others, nil
	}
	b.held++
	return dialect.HeldByUs, nil
}

func (b *bed) release(context.Context) error {
	b.held--
	return nil
}

// pass lets time go by, and returns how often the task was woken.
func (b *bed) pass(d time.Duration) int {
	b.wakes = 0
	for end := b.now.Add(d); b.now.Before(end); b.now = b.now.Add(time.Millisecond) {
		if !b.resting && !b.now.Before(b.due) {
			_ = b.look(context.Background(), b.now) // this lock never fails
		}
	}
	return b.wakes
}

func TestATrickleOfCommitsKeepsTheLock(t *testing.T) {
	b := newBed(0)
	for range 100 {
		b.notified(b.now)
		b.lastWork = b.now
		if b.pass(50 * time.Millisecond); b.held != 1 {
			t.Fatalf("the lock is held %d times", b.held)
		}
	}
	b.pass(time.Second)
	if wakes := b.pass(time.Minute); wakes != 0 {
		t.Errorf("an idle task was woken %d times", wakes)
	}
}

func TestABurstFreesTheLockForAsLongAsThereIsWork(t *testing.T) {
	b := newBed(0)
	for range burst {
		b.notified(b.now)
	}
	for range 20 {
		b.lastWork = b.now
		if wakes := b.pass(100 * time.Millisecond); b.held != 0 || wakes != 50 {
			t.Fatalf("the lock is held %d times, and the task was woken %d times", b.held, wakes)
		}
	}
	if b.pass(period); b.held != 1 {
		t.Errorf("the lock is held %d times after the work", b.held)
	}
}

func TestASleeperKeepsLookingUntilItHasTheLock(t *testing.T) {
	for others, perSecond := range map[dialect.Holder]int{dialect.HeldByPeer: 4, dialect.HeldByWriters: 50} {
		b := newBed(others)
		if wakes := b.pass(time.Second); wakes != perSecond {
			t.Errorf("holder %d: woken %d times in a second, want %d", others, wakes, perSecond)
		}
		b.others = 0
		if wakes := b.pass(period); b.held != 1 || wakes == 0 {
			t.Errorf("holder %d left: the lock is held %d times, and the task was woken %d times", others, b.held, wakes)
		}
	}
}
