package claim

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

// maxChanges is the number of edits in flight, one after another, that kills a row.
const maxChanges = 3

// editFollower brings entries up to date with their rows. A row that is new work gets a new delivery id and fresh attempts.
type editFollower struct {
	store *store.Store
	told  time.Time
}

// storageIfNeeded returns the table's storage as it is now, if some row may have been replaced. Otherwise it costs nothing, and is NULL.
func (f *editFollower) storageIfNeeded(ctx context.Context, receipts []*held.Receipt) (sql.NullInt64, error) {
	suspect := func(r *held.Receipt) bool { return r.Entry.Stamp.Storage.Valid && r.Row.EditedSince(r.Entry.Stamp) }
	if !slices.ContainsFunc(receipts, suspect) {
		return sql.NullInt64{}, nil
	}
	return f.store.Storage.Read(ctx, f.store.Schema)
}

// follow updates the entries of rows that were read, and returns those that the side table must be told of.
func (f *editFollower) follow(ctx context.Context, receipts []*held.Receipt) (restamp []*held.Receipt, err error) {
	storage, err := f.storageIfNeeded(ctx, receipts)
	if err != nil {
		return nil, err
	}
	for _, r := range receipts {
		e := &r.Entry
		switch {
		case r.Claim.From != side.NoEntry && r.Row.Replaces(e.Stamp, storage):
			e.Seed, e.Attempts, e.Changes, e.LoneCrashes = r.Claim.Token, 0, 0, 0
		case r.Claim.From != side.NoEntry && r.Row.NewVersionOf(e.Stamp):
			f.renewID(r)
		case !f.store.Schema.Fingerprinted(), e.Stamp.Fingerprint.Valid && e.Stamp.Fingerprint.Int64 == r.Row.Fingerprint:
			continue
		}
		e.Stamp = r.Stamp()
		restamp = append(restamp, r)
	}
	return restamp, nil
}

// renewID gives an edited row a new delivery id and fresh attempts.
func (f *editFollower) renewID(r *held.Receipt) {
	e := &r.Entry
	e.Seed, e.Attempts = r.Claim.Token, 0
	if r.Claim.From != side.Waiting { // an edit between attempts is no sign of a loop
		e.Changes++
	}
	if e.Changes > 0 && onceAMinute(&f.told) {
		f.store.Log.Info("a row changed while it was being handled, so it goes again under a new id", "item", e.Key.String())
	}
}

func onceAMinute(last *time.Time) bool {
	if time.Since(*last) <= time.Minute {
		return false
	}
	*last = time.Now()
	return true
}
