package settle

import (
	"context"
	"fmt"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/blame"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

// completing is the recording that marks rows as done, in as few transactions as it can.
func completing(st *store.Store) recording {
	return recording{
		store: st,
		size:  blame.NewSize(st.Schema.Syntax.MaxKeys, st.Schema.Config.Lease),
		write: func(ctx context.Context, batch []*held.Receipt, limit time.Duration) (err error) {
			tx := &completion{store: st, receipts: batch}
			for len(tx.receipts) > 0 && err == nil {
				err = tx.commit(ctx, conn.Options{Job: "mark rows", Limit: limit, Impatient: true})
			}
			return err
		},
		control: st.Marker.MarkNone,
		proven:  chargedBefore,
		charge: func(_ context.Context, r *held.Receipt, err error) error {
			r.Refusal = fmt.Errorf("the row could not be marked: %w", err) // the task counts it as a failed attempt
			return nil
		},
	}
}
