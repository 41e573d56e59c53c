package settle

import (
	"context"
	"fmt"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/blame"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/history"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/task"
)

// burying is the recording that makes rows dead.
func burying(st *store.Store) recording {
	b := burier{st}
	return recording{
		store:   st,
		size:    blame.NewSize(st.Schema.Syntax.MaxKeys, st.Schema.Config.Lease),
		write:   b.buryBatch,
		control: st.Marker.MarkNoneFailed,
		// Without a failed clause, burying a row unread costs nothing but its revival by an edit.
		proven: func(*held.Receipt, error) bool { return st.Schema.Failed == nil },
		charge: b.buryRefused,
	}
}

type burier struct{ store *store.Store }

// buryRefused buries a row that the database refuses to read or mark, without doing either.
func (b burier) buryRefused(ctx context.Context, r *held.Receipt, refusal error) error {
	reason, alone := r.Reason, []*held.Receipt{r}
	if b.store.Schema.Failed != nil {
		reason = rows.Storable(fmt.Sprintf("%s (and the failed clause was refused: %v)", reason, refusal), 2*maxErrorBytes)
	}
	err := buryUnread(ctx, b.store, alone, reason)
	if err == nil {
		record(alone, nil)
	}
	return err
}

func (b burier) buryBatch(ctx context.Context, batch []*held.Receipt, limit time.Duration) error {
	var edited []*held.Receipt
	opts := conn.Options{Job: "record dead rows", Limit: limit, Impatient: true}
	err := b.store.DB.Write(ctx, opts, func(ctx context.Context, tx client.Querier) (err error) {
		edited, err = b.buryIn(ctx, tx, batch)
		return err
	})
	if err == nil {
		record(edited, task.ErrSuperseded)
		record(unsettled(batch), nil)
	}
	return err
}

// buryIn applies Failed, and stores each row's content so that an edit can revive it.
// It returns the rows that were edited in flight. What failed is no longer what they say, so they go again.
func (b burier) buryIn(ctx context.Context, tx client.Querier, batch []*held.Receipt) (edited []*held.Receipt, err error) {
	st := b.store
	owned, err := st.Entries.LockOwned(ctx, tx, held.Refs(batch))
	if err != nil {
		return nil, err
	}
	ours, _ := held.SplitByOwner(batch, owned)
	lock := rows.Plain
	if st.Schema.Failed != nil {
		lock = rows.ForMark
	}
	found, err := st.Rows.Contents(ctx, tx, held.Keys(ours), lock)
	if err != nil {
		return nil, err
	}
	edited, dying := splitEdited(ours, found)
	if err := noteDeaths(ctx, st, tx, dying, edited); err != nil {
		return nil, err
	}
	if err := st.Side.HandBack(ctx, tx, held.Refs(edited), 0); err != nil {
		return nil, err
	}
	if st.Schema.Failed != nil {
		pending, _ := splitPending(dying, found)
		if _, err := st.Marker.MarkFailed(ctx, tx, held.Targets(pending)); err != nil {
			return nil, err
		}
		// All are read again, since one that a policy hides from the locking read is pending all the same.
		if found, err = st.Rows.Contents(ctx, tx, held.Keys(dying), rows.Plain); err != nil {
			return nil, err
		}
	}

	dead, gone := splitPending(dying, found)
	for _, r := range dead {
		stamp := found[r.RowKey()].Row.Stamp(r.Entry.Stamp, r.Claim.Storage)
		if err := st.Side.Bury(ctx, tx, r.Ref(), stamp, r.Reason); err != nil {
			return nil, err
		}
	}
	_, err = st.Side.Drop(ctx, tx, held.Refs(gone))
	return edited, err
}

func noteDeaths(ctx context.Context, st *store.Store, tx client.Querier, dying, edited []*held.Receipt) error {
	if err := note(ctx, st, tx, edited, ended(history.HandedBack, editedInFlight)); err != nil {
		return err
	}
	return note(ctx, st, tx, dying, func(r *held.Receipt) history.Entry { return ended(history.Dead, r.Reason)(r) })
}
