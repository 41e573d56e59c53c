package session

import (
	"context"
	"slices"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/firing"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/task"
)

// firingsShown is how many firings a check looks ahead.
const firingsShown = 5

// Schedule makes a source one of firings.
type Schedule[T any] struct {
	Rule firing.Rule
	// Value returns the item of the firing at a time.
	Value func(time.Time) T
	// Fault, if set, says why there is no Rule or no Value.
	Fault error
}

func (sc *Schedule[T]) timer(s *Session[T], tables firing.Tables) firing.Timer {
	st := s.store()
	return firing.Timer{Rule: sc.Rule, Tables: tables, DB: st.DB, Side: st.Schema.Side.Name, Log: st.Log}
}

// wrap turns a session on the table of firings into one on the schedule. Unless it only inspects, the session has started.
func (sc *Schedule[T]) wrap(ctx context.Context, s *Session[T], tables firing.Tables, inspect bool) (task.Session[T], error) {
	timer := sc.timer(s, tables)
	switch {
	case !tables.Exist:
		return unstarted[T]{s, timer}, tables.Check(ctx, s.Pool()) // they may only be out of this account's sight
	case inspect:
		return newScheduled(s, timer, sc.Value), nil
	}
	return newScheduled(s, timer, sc.Value), timer.Enrol(ctx)
}

// fill is [Report.fill] for a schedule, whose sample is the next firing.
func (sc *Schedule[T]) fill(ctx context.Context, r *Report[T], s *Session[T], tables firing.Tables) (err error) {
	if tables.Exist {
		err = r.fill(ctx, s)
	} else {
		err = tables.Check(ctx, s.Pool())
	}
	if err != nil {
		return err
	}
	p, err := sc.timer(s, tables).Position(ctx)
	if err != nil {
		return err
	}
	r.Backlog.Schedule, r.Sample = scheduleStatus(sc.Rule, p), nil
	if r.NextFirings = sc.Rule.Expression.Upcoming(p.Ahead(), firingsShown); len(r.NextFirings) > 0 {
		next := r.NextFirings[0]
		k := key.Make([]key.Column{{}}, []any{firing.Key(next)})
		r.Sample = &task.Item[T]{Value: sc.Value(next), ID: key.DeliveryID(0, k), Key: k.String(), Attempt: 1}
	}
	return nil
}

func scheduleScript(ctx context.Context, pool client.Pool, tables firing.Tables, s *schema.Schema) ([]string, error) {
	own, err := tables.Script(ctx, pool)
	if err != nil {
		return nil, err
	}
	rest, err := schema.Script(ctx, pool, s)
	return slices.Concat(own, rest), err
}
