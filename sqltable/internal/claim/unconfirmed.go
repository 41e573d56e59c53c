package claim

import (
	"context"
	"slices"
	"sync"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

// Unconfirmed holds claims that failed but may have committed. They are handed back, so that their lapse is not taken for a crash.
type Unconfirmed struct {
	mu     sync.Mutex
	claims []*held.Claim
}

func (u *Unconfirmed) add(c *held.Claim) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.claims = append(u.claims, c)
}

// HandBack frees whatever entries the claims hold. It may run beside a claim, and beside itself.
func (u *Unconfirmed) HandBack(ctx context.Context, st *store.Store) error {
	u.mu.Lock()
	claims := slices.Clone(u.claims)
	u.mu.Unlock()
	for _, c := range claims {
		err := st.DB.Write(ctx, conn.Options{Job: "hand back a failed claim"}, func(ctx context.Context, tx client.Querier) error {
			return st.Side.HandBack(ctx, tx, held.Refs(c.Receipts), 0)
		})
		if err != nil {
			return err
		}
		st.Alarm.RingIn(0)
		u.mu.Lock()
		u.claims = slices.DeleteFunc(u.claims, func(other *held.Claim) bool { return other == c })
		u.mu.Unlock()
	}
	return nil
}
