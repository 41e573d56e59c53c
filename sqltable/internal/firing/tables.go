// Package firing turns the times of a schedule into rows, on which the protocol then works as on any table.
//
// Each schedule has a table of firings, from which a finished one is deleted, and a row in a table that all share.
// That row says up to which time the schedule has been dealt with. A firing is inserted in the transaction that moves
// this time on by compare-and-set, so of all the processes that see it come due, one inserts it.
package firing

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/systable"
)

// TimeName is the name of the one value that a firing delivers.
const TimeName = "scheduled_at"

var schedules = systable.Spec{
	Name: "schedules",
	Columns: []systable.Column{
		{Name: "name", Type: dialect.NameColumn},
		{Name: "expression", Type: dialect.TextColumn},
		{Name: "through_ms", Type: dialect.IntegerColumn},
		{Name: "fired_ms", Type: dialect.IntegerColumn},
	},
	Key: []string{"name"},
}

// firingsOf has the time twice: as text, which makes the same key on every database, and as a time, for users' SQL.
func firingsOf(task string) systable.Spec {
	return systable.Spec{
		Name:    systable.NameFor("firings", task),
		Columns: []systable.Column{{Name: "firing", Type: dialect.NameColumn}, {Name: TimeName, Type: dialect.TimeColumn}},
		Key:     []string{"firing"},
	}
}

// Tables are where one schedule is kept. They need not exist.
type Tables struct {
	// Exist says that both did when they were located.
	Exist bool

	schedules, firings *systable.Table
	dialect            *dialect.Dialect
	// ownSchema says that the config chose their schema, so it may have to be created.
	ownSchema bool
}

// Locate finds a schedule's tables, with reads alone: in the side schema, or else in the connection's default one.
// It refuses to start afresh in a side schema while the schedule lies in the default one.
func Locate(ctx context.Context, pool client.Pool, req schema.Request) (Tables, error) {
	d, firings := req.Dialect, firingsOf(req.Task)
	chosen, err := req.Config.ChosenSideSchema(d)
	if err != nil {
		return Tables{}, err
	}
	inDefault, err := d.Catalog.Describe(ctx, pool, "", firings.In(d, "").Name)
	if err != nil && d.Engine.Classify(err) != dialect.Denied {
		return Tables{}, err
	}
	place := chosen
	if place == "" && inDefault != nil {
		place = inDefault.Schema
	} else if place == "" {
		if place, err = d.Setup.DefaultSchema(ctx, pool); err != nil {
			return Tables{}, err
		}
	}
	t := Tables{schedules: schedules.In(d, place), firings: firings.In(d, place), dialect: d, ownSchema: chosen != ""}
	hasFirings, err := t.firings.Look(ctx, pool)
	if hasFirings && err == nil {
		t.Exist, err = t.schedules.Look(ctx, pool)
	}
	switch {
	case errors.Is(err, systable.ErrUnusable): // Check and Ensure say so, and Script mends it
		t.Exist = false
	case err != nil:
		return t, err
	}
	if !hasFirings && inDefault != nil && inDefault.Schema != place {
		return t, fault.New("SideSchema", "the schedule's firings are in %s, and it would start without them; stop the task everywhere, and run: %s",
			d.Syntax.Qualify(inDefault.Schema, inDefault.Name), systable.OneLine(t.move(inDefault.Schema, req.Task)))
	}
	return t, nil
}

func (t Tables) move(from, task string) []string {
	setup, to := t.dialect.Setup, t.firings.Schema
	move := func(name string) string {
		return setup.Move(from, dialect.SideSpec{Schema: to, Name: name, Quoted: t.dialect.Syntax.Qualify(to, name)})
	}
	own := schedules.In(t.dialect, from).Quoted + " WHERE " + t.isOwn()
	return slices.Concat([]string{setup.CreateSchema(to), move(t.firings.Name), move(schema.DefaultSideName(task))}, t.schedules.DDL(),
		[]string{"INSERT INTO " + t.schedules.Quoted + " SELECT * FROM " + own, "DELETE FROM " + own})
}

// isOwn is the condition of the schedule's row. The name of a table of lastcall's holds no quotes.
func (t Tables) isOwn() string { return "name = '" + t.firings.Name + "'" }

// Request turns a request for a schedule into one for its table of firings.
func (t Tables) Request(req schema.Request) schema.Request {
	req.Config.Table, req.Config.Delete, req.Config.Columns, req.Config.SideSchema = t.firings.Quoted, true, []string{TimeName}, ""
	if req.Struct != nil { // an item is made from the key, so no column is read into it
		req.Struct = reflect.TypeFor[struct{}]()
	}
	if !t.Exist {
		req.Planned = t.firings.Planned()
	}
	return req
}

// Ensure creates the tables that are missing.
func (t *Tables) Ensure(ctx context.Context, pool client.Pool) error {
	db := conn.Open(pool, t.dialect, 0, "")
	defer db.Close()
	for _, table := range []*systable.Table{t.schedules, t.firings} {
		if err := table.Ensure(ctx, db); err != nil {
			return asFault(err)
		}
	}
	t.Exist = true
	return nil
}

// Check returns the error that Ensure would, with reads alone.
func (t Tables) Check(ctx context.Context, pool client.Pool) error {
	if err := t.schedules.Check(ctx, pool); err != nil {
		return asFault(err)
	}
	return asFault(t.firings.Check(ctx, pool))
}

// Script returns the statements that create the tables, and the grants that this account lacks.
func (t Tables) Script(ctx context.Context, pool client.Pool) (script []string, err error) {
	if t.ownSchema {
		script = append(script, t.dialect.Setup.CreateSchema(t.firings.Schema))
	}
	for _, table := range []*systable.Table{t.schedules, t.firings} {
		statements, err := table.Script(ctx, pool)
		if err != nil {
			return nil, asFault(err)
		}
		script = append(script, statements...)
	}
	return script, nil
}

func asFault(err error) error {
	if errors.Is(err, systable.ErrUnusable) {
		return fault.New("Schedule", "%v", err)
	}
	return err
}
