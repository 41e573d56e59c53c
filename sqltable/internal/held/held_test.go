package held

import (
	"slices"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/sqltable/internal/side"
)

func keep(set *Set, rows int, onEnd func(int64, bool)) *Claim {
	c := set.NewClaim(0, onEnd)
	c.Want(make([]side.Entry, rows))
	set.Keep(c, time.Now())
	return c
}

func TestALeaseEndsBeforeAPeerCouldTakeIt(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		set := NewSet(nil, 10*time.Second)
		c := keep(set, 1, nil)
		time.Sleep(4 * time.Second)
		set.extend(c, time.Now().Add(-time.Second), true)
		time.Sleep(7 * time.Second)
		if c.Lease.Err() != nil {
			t.Fatal("the renewal did not count")
		}
		time.Sleep(1500 * time.Millisecond)
		if c.Lease.Err() == nil {
			t.Error("the lease lasts as long as the database's")
		}
	})
}

func TestAClaimWithALockedEntryStaysOverdue(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		set := NewSet(nil, 10*time.Second)
		defer set.Close()
		whole, partly := keep(set, 1, nil), keep(set, 1, nil)
		time.Sleep(6 * time.Second)
		set.extend(whole, time.Now(), true)
		set.extend(partly, time.Now(), false)
		if overdue := set.Overdue(); !slices.Equal(overdue, []int64{partly.Token}) {
			t.Errorf("overdue: %v, want only %d", overdue, partly.Token)
		}
	})
}

func TestADeliveryEndsOnceAndTheLastEndsTheLease(t *testing.T) {
	set, ended := NewSet(nil, time.Hour), 0
	c := keep(set, 2, func(int64, bool) { ended++ })
	dropped, finished := c.Receipts[0], c.Receipts[1]
	dropped.End(false)
	dropped.End(false)
	if ended != 1 || c.Lease.Err() != nil || dropped.Settled() || !set.AnyRunning() {
		t.Fatalf("after one of two rows: %d ends, lease %v", ended, c.Lease.Err())
	}
	finished.Reach(Recorded)
	finished.Reach(Settling) // a repeated result must not take it back
	finished.End(true)
	if ended != 2 || c.Lease.Err() == nil || !finished.Settled() || len(set.OlderThan(0)) > 0 {
		t.Errorf("after both: %d ends, lease %v", ended, c.Lease.Err())
	}
}
