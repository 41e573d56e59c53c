package firing

import (
	"context"
	"log/slog"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/side"
)

// Timer inserts the firings of one schedule as they come due. It keeps no state, so it is safe for concurrent use.
type Timer struct {
	Rule   Rule
	Tables Tables
	DB     *conn.DB
	// Side is the quoted name of the task's side table.
	Side string
	Log  *slog.Logger
}

// Position is where a schedule stands, by the database's clock.
type Position struct {
	Now time.Time
	// Through is the time up to which the schedule has been dealt with. It is zero before the first start.
	Through time.Time
	// Fired is the time of the latest firing, or zero.
	Fired      time.Time
	expression string
}

// Ahead returns the time from which firings are still to come.
func (p Position) Ahead() time.Time {
	if p.Through.After(p.Now) {
		return p.Through
	}
	return p.Now
}

// Key is the key of a firing's row.
func Key(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// TimeOf undoes [Key].
func TimeOf(key string) (time.Time, error) { return time.Parse(time.RFC3339, key) }

func (t Timer) syntax() *dialect.Syntax { return t.Tables.dialect.Syntax }

// Position works even before the tables exist.
func (t Timer) Position(ctx context.Context) (p Position, err error) {
	query := "SELECT " + t.syntax().Now + ", 0, 0, ''"
	if t.Tables.Exist {
		query = "SELECT " + t.syntax().Now + ", coalesce(max(through_ms), 0), coalesce(max(fired_ms), 0), coalesce(max(expression), '') FROM " +
			t.Tables.schedules.Quoted + " WHERE " + t.Tables.isOwn()
	}
	var now, through, fired int64
	err = t.DB.Direct(ctx, conn.Options{Job: "read the schedule"}, func(ctx context.Context, q client.Querier) error {
		_, err := client.First(ctx, q, query, nil, &now, &through, &fired, &p.expression)
		return err
	})
	p.Now, p.Through, p.Fired = timeOf(now), timeOf(through), timeOf(fired)
	return p, err
}

func timeOf(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// Enrol follows each start. A schedule that is new, or whose expression has changed, begins now and so fires nothing from the past.
func (t Timer) Enrol(ctx context.Context) error {
	p, err := t.Position(ctx)
	expression := t.Rule.Expression.String()
	if err != nil || p.expression == expression {
		return err
	}
	err = t.DB.Publish(ctx, conn.Options{Job: "begin the schedule"}, func(ctx context.Context, q client.Querier) error {
		st, table, now := t.syntax().Statement(nil), t.Tables.schedules.Quoted, t.syntax().Now
		statement := "UPDATE " + table + " SET through_ms = CASE WHEN through_ms > " + now + " THEN through_ms ELSE " + now + " END, expression = "
		if p.Through.IsZero() {
			statement = "INSERT INTO " + table + " (name, expression, through_ms, fired_ms) VALUES ('" + t.Tables.firings.Name + "', " + st.Bind(expression) + ", " + now + ", 0)"
		} else {
			statement += st.Bind(expression) + " WHERE " + t.Tables.isOwn() + " AND expression <> " + st.Bind(expression)
		}
		_, err := st.Exec(ctx, q, statement)
		return err
	})
	switch {
	case err == nil && !p.Through.IsZero():
		t.Log.Info("the schedule has changed, and begins anew from now", "was", p.expression, "is", expression)
	case err != nil && t.DB.Classify(err) == dialect.Duplicate: // a peer was quicker
		return nil
	}
	return err
}

// Tick inserts a firing if one is due. free is how long ago this process started, or last ended a firing.
// It returns how long nothing more can come due, or zero while a time that has passed is still to fire.
func (t Timer) Tick(ctx context.Context, free time.Duration) (rest time.Duration, err error) {
	p, err := t.Position(ctx)
	if err != nil {
		return 0, err
	}
	if p.Through.IsZero() { // someone has deleted the row
		return 0, t.Enrol(ctx)
	}
	due := t.Rule.Expression.Next(p.Through)
	if due.IsZero() || due.After(p.Now) {
		return t.untilNext(p.Through, p.Now), nil
	}
	busy, err := t.busy(ctx)
	if err != nil {
		return 0, err
	}
	through, fires := t.Rule.decide(situation{now: p.Now, through: p.Through, busy: busy, freeSince: p.Now.Add(-free)})
	if through.IsZero() && t.Rule.Missed == MissedNone {
		return t.untilNext(p.Now, p.Now), nil
	} else if through.IsZero() {
		return 0, nil
	}
	won, err := t.advance(ctx, p, through, fires)
	if !won || err != nil {
		return 0, err
	}
	if !fires {
		t.Log.Info("missed firings are left out", "from", Key(due), "through", Key(through), "missed", string(t.Rule.Missed))
	} else if through.After(due) {
		t.Log.Info("missed firings are left out", "from", Key(due), "before", Key(through), "missed", string(t.Rule.Missed))
	}
	return t.untilNext(through, p.Now), nil
}

func (t Timer) untilNext(after, now time.Time) time.Duration {
	const whenNoneIsInSight = 24 * time.Hour
	next := t.Rule.Expression.Next(after)
	if next.IsZero() {
		return whenNoneIsInSight
	}
	return max(next.Sub(now), 0)
}

// busy reports whether there is a firing that is not dead. One that is inserted after it has looked makes advance lose.
func (t Timer) busy(ctx context.Context) (bool, error) {
	return t.finds(ctx, "SELECT 1 FROM "+t.Tables.firings.Quoted+" f WHERE NOT EXISTS (SELECT 1 FROM "+t.Side+
		" s WHERE s.key_1 = f.firing AND s.state = "+side.Dead.String()+") LIMIT 1")
}

// OtherRuns reports whether a firing other than the one with this key is leased to some process. A lease that has
// lapsed counts until it is freed, since that of a handler's transaction cannot be renewed while it runs.
func (t Timer) OtherRuns(ctx context.Context, key string) (bool, error) {
	st, leased := t.syntax().Statement(nil), lists.Map([]side.State{side.Claimed, side.Alone, side.Abandoned}, side.State.String)
	query := "SELECT 1 FROM " + t.Side + " WHERE state IN (" + lists.Commas(leased) + ") AND key_1 <> " + st.Bind(key) + " LIMIT 1"
	return t.finds(ctx, query, st.Args()...)
}

func (t Timer) finds(ctx context.Context, query string, args ...any) (found bool, err error) {
	err = t.DB.Read(ctx, conn.Options{Job: "look for a firing"}, func(ctx context.Context, q client.Querier) (err error) {
		found, err = client.First(ctx, q, query, args, new(int))
		return err
	})
	return found, err
}

// advance moves the schedule on, unless a peer has done so since p was read.
func (t Timer) advance(ctx context.Context, p Position, through time.Time, fires bool) (won bool, err error) {
	err = t.DB.Write(ctx, conn.Options{Job: "fire the schedule"}, func(ctx context.Context, tx client.Querier) error {
		st := t.syntax().Statement(nil)
		set := "expression = " + st.Bind(t.Rule.Expression.String()) + ", through_ms = " + st.Int(through.UnixMilli())
		if fires {
			set += ", fired_ms = " + st.Int(through.UnixMilli())
		}
		n, err := st.Exec(ctx, tx, "UPDATE "+t.Tables.schedules.Quoted+" SET "+set+" WHERE "+t.Tables.isOwn()+" AND through_ms = "+st.Int(p.Through.UnixMilli()))
		if won = n == 1; !won || !fires || err != nil {
			return err
		}
		_, err = tx.Exec(ctx, "INSERT INTO "+t.Tables.firings.Quoted+" (firing, "+TimeName+") VALUES ('"+
			Key(through)+"', '"+through.UTC().Format(t.syntax().UTCLayout)+"')")
		return err
	})
	return won, err
}
