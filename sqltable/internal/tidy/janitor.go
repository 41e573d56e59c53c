// Package tidy looks after the entries that nobody holds: a janitor keeps them in step with
// their rows, and a person can list, retry and skip the dead ones.
package tidy

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

const (
	janitorEvery = time.Second
	// Between pages the janitor rests this many times as long as it worked.
	janitorFactor = 40
)

// Janitor drops the entries whose row is gone or finished, and revives those whose row was edited.
type Janitor struct {
	// Store returns the tables as the current schema has them.
	Store func() *store.Store
	// Parked is where it keeps its last count of the entries that nobody holds.
	Parked *atomic.Int64
}

// Run works until ctx ends. It is paced by its own cost.
func (j Janitor) Run(ctx context.Context) {
	for conn.Sleep(ctx, scope.UntilBeat(janitorEvery)) {
		if err := j.round(ctx); err != nil && ctx.Err() == nil {
			j.Store().Log.Debug("tidying the side table failed", "error", err)
		}
	}
}

func (j Janitor) round(ctx context.Context) error {
	st, began := j.Store(), time.Now()
	var parked int64
	var lapsed bool
	err := st.DB.Read(ctx, conn.Options{Job: "count waiting and dead rows"}, func(ctx context.Context, q client.Querier) (err error) {
		parked, lapsed, err = st.Entries.CountUnleased(ctx, q)
		return err
	})
	if err != nil {
		return err
	}
	if j.Parked.Store(parked); parked == 0 && !lapsed {
		return nil
	}
	for after := (*key.Key)(nil); ; began = time.Now() {
		if after, err = j.reviewPage(ctx, after); err != nil || after == nil {
			return err
		}
		if !conn.Sleep(ctx, min(janitorFactor*time.Since(began), time.Minute)) {
			return nil
		}
	}
}

// reviewPage returns the last key of the page, or nil if there is no further page.
func (j Janitor) reviewPage(ctx context.Context, after *key.Key) (*key.Key, error) {
	st := j.Store()
	page, next, err := readPage(ctx, st, st.Entries.Unleased, after)
	if err == nil {
		_, err = review(ctx, st, page)
	}
	return next, err
}
