package claim

import (
	"context"
	"slices"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

// heldFor is the pause before a row that was not its group's first is looked at again.
const heldFor = time.Second

// corrections are what reading a claim's rows showed to be wrong with its entries.
type corrections struct {
	// drop are not needed, and hold must wait for an earlier row of their group.
	drop, hold []*held.Receipt
	// restamp have a new fingerprint or group.
	restamp []*held.Receipt
	// later are to be handed back, by their delay.
	later map[time.Duration][]*held.Receipt
}

func (c *corrections) handBack(r *held.Receipt, delay time.Duration) {
	if c.later == nil {
		c.later = map[time.Duration][]*held.Receipt{}
	}
	c.later[delay] = append(c.later[delay], r)
}

// apply ends the deliveries that will not run, and tells the side table.
func (c *corrections) apply(ctx context.Context, st *store.Store) error {
	leaving := slices.Concat(c.drop, c.hold)
	for delay, receipts := range c.later {
		leaving = append(leaving, receipts...)
		defer st.Alarm.RingIn(delay)
	}
	if len(leaving)+len(c.restamp) == 0 {
		return nil
	}
	for _, r := range leaving {
		r.End(false)
	}
	return st.DB.Write(ctx, conn.Options{Job: "correct a claim"}, func(ctx context.Context, tx client.Querier) error {
		for _, r := range c.restamp {
			if err := st.Side.Restamp(ctx, tx, r.Ref(), &r.Entry); err != nil {
				return err
			}
		}
		for delay, receipts := range c.later {
			if err := st.Side.HandBack(ctx, tx, held.Refs(receipts), delay); err != nil {
				return err
			}
		}
		if _, err := st.Side.Drop(ctx, tx, held.Refs(c.drop)); err != nil {
			return err
		}
		return st.Side.Hold(ctx, tx, held.Refs(c.hold), heldFor)
	})
}
