package session

import (
	"context"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/wake"
)

// WatchForWork is for the task; see wakeup.Session.
func (s *Session[T]) WatchForWork(ctx context.Context, ring func()) {
	st := s.store()
	if !st.Schema.Config.Notify {
		return
	}
	worked := func() (at time.Time) {
		if last := s.worked.Load(); last != nil {
			at = *last
		}
		return at
	}
	wake.Watch(ctx, st.DB.Pool(), st.Schema.Dialect, &wake.Task{Table: st.Schema.Relation, Wake: ring, Worked: worked, Log: st.Log})
}
