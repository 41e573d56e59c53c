package settle

import (
	"context"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/history"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

// editedInFlight is the history's reason for a row whose outcome no longer applies.
const editedInFlight = "the row changed during the attempt, so it goes again"

// describe returns the history's entry for a row.
type describe func(*held.Receipt) history.Entry

// ended describes attempts with one outcome. It reads nothing that an abandoned handler may still be writing.
func ended(outcome history.Outcome, reason string) describe {
	return func(r *held.Receipt) history.Entry {
		e := history.Entry{Key: r.RowKey(), Seed: r.Entry.Seed, Attempt: r.Entry.Attempts + 1, Outcome: outcome, Error: reason}
		if outcome != history.Abandoned {
			e.Took, e.Status, e.Reply = r.Attempt.Took, r.Attempt.Status, r.Attempt.Reply
		}
		return e
	}
}

// note adds entries to the history, if the task keeps one, for rows that the transaction has proved to be ours.
func note(ctx context.Context, st *store.Store, tx client.Querier, receipts []*held.Receipt, entry describe) error {
	if st.Schema.History == nil {
		return nil
	}
	return history.Add(ctx, tx, st.Schema, lists.Map(receipts, entry))
}

// noteOwned is note before a write that tests the tokens itself. It leaves out the rows which that write will, so a repeat adds nothing.
func noteOwned(ctx context.Context, st *store.Store, tx client.Querier, receipts []*held.Receipt, entry describe) error {
	if st.Schema.History == nil {
		return nil
	}
	owned, err := st.Entries.LockOwned(ctx, tx, held.Refs(receipts))
	if err != nil {
		return err
	}
	ours, _ := held.SplitByOwner(receipts, owned)
	return note(ctx, st, tx, ours, entry)
}
