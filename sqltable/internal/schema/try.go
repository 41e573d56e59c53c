package schema

import (
	"context"
	"errors"
	"strings"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// try has the database check a statement without running it.
func try(ctx context.Context, pool client.Pool, engine dialect.Engine, statement string, args []any) error {
	return client.InTrial(ctx, pool, func(tx client.Tx) error { return engine.Try(ctx, tx, statement, args) })
}

// confirm runs a statement, and reports whether its error is surely the statement's own fault.
// An error that says nothing by its code must come twice, with a harmless statement passing after each.
func confirm(ctx context.Context, pool client.Pool, engine dialect.Engine, statement func() error) (sure bool, err error) {
	for range 2 {
		if err = statement(); err == nil {
			return false, nil
		}
		switch class := engine.Classify(err); {
		case class.Passes(), errors.Is(err, conn.ErrTimedOut), errors.Is(err, conn.ErrNotBegun):
			return false, err
		case class == dialect.Misfit, class == dialect.Denied:
			return true, err
		case try(ctx, pool, engine, "SELECT 1", nil) != nil:
			return false, err
		}
	}
	return true, err
}

// trial is one statement that tests one piece of the config.
type trial struct {
	field string
	// shown is the piece as the user wrote it.
	shown string
	// needs is what the statement takes on the user's table, if that is known.
	needs     dialect.Privileges
	statement string
	args      []any
}

// examiner has the database check each piece of raw SQL by itself, so that a fault names its field.
type examiner struct {
	pool   client.Pool
	schema *Schema
	faults *fault.List
	// outage is an error that says nothing of the config.
	outage error
}

// passes runs a trial, and notes what went wrong.
func (e *examiner) passes(ctx context.Context, t trial) bool {
	s := e.schema
	sure, err := confirm(ctx, e.pool, s.Dialect.Engine, func() error { return try(ctx, e.pool, s.Dialect.Engine, t.statement, t.args) })
	if err == nil {
		return true
	}
	switch class := s.Dialect.Engine.Classify(err); {
	case !sure:
		e.outage = err
	case class == dialect.Denied && t.needs != "":
		*e.faults = append(*e.faults, denied(t.field, "%v; run: %s", err, s.Dialect.Catalog.Grant(ctx, e.pool, t.needs, s.Table.Name)))
	case class == dialect.Denied:
		*e.faults = append(*e.faults, denied(t.field, "%v; GRANT that privilege to the database's user", err))
	default:
		e.faults.Add(t.field, "the database refuses %q: %v (%s has %s)", t.shown, err, s.Table.Name, s.columnList())
	}
	return false
}

// examine returns an error only if the database could not be asked.
func (e *examiner) examine(ctx context.Context, tableExists bool) error {
	if !tableExists {
		e.examineStatements(ctx)
		return e.outage
	}
	s := e.schema
	var needs dialect.Privileges = "SELECT, UPDATE"
	if s.Config.Delete {
		needs += ", DELETE"
	}
	inputs := append(lists.Map(s.Inputs, s.Ref), "1")
	if e.passes(ctx, trial{field: "Table", shown: s.Config.Table, needs: needs, statement: "SELECT " + lists.Commas(inputs) + " FROM " + s.Table.Name}) {
		e.examineReads(ctx)
		e.examineWrites(ctx)
	}
	return e.outage
}

func (e *examiner) examineReads(ctx context.Context) {
	s, from := e.schema, " FROM "+e.schema.Table.Name
	if s.Condition != nil {
		e.passes(ctx, trial{field: "Pending", shown: s.Config.Pending, statement: "SELECT 1" + from + " WHERE " + s.Pending})
		e.examineQuotedNames("Pending", s.Condition)
	}
	// A unique index vouches only for its own columns, and a key may have more.
	if key := lists.Commas(s.Table.KeyRefs); len(s.Key) > 1 {
		e.passes(ctx, trial{field: "Key", shown: "ORDER BY " + key, statement: "SELECT 1" + from + " ORDER BY " + key})
	}
	if s.Sort != nil {
		e.passes(ctx, trial{field: "Sort", shown: s.Config.Sort, statement: "SELECT 1" + from + " ORDER BY " + s.Order})
	}
	if s.Partition != nil { // its values must be comparable
		e.passes(ctx, trial{field: "PartitionBy", shown: s.Config.PartitionBy, statement: "SELECT 1" + from + " ORDER BY " + s.Ref(s.Partition)})
	}
	for _, o := range s.Outputs {
		if o.Column == nil {
			e.passes(ctx, trial{field: "Select", shown: o.SQL, statement: "SELECT " + o.SQL + from})
		}
	}
}

func (e *examiner) examineWrites(ctx context.Context) {
	const noRow = " WHERE 1 = 0"
	s, table := e.schema, e.schema.Table.Name
	update := "UPDATE " + table + " SET "
	e.tryBound(ctx, trial{field: "Done", shown: s.Config.Done, needs: "UPDATE"}, update, s.Done, noRow)
	e.tryBound(ctx, trial{field: "Failed", shown: s.Config.Failed, needs: "UPDATE"}, update, s.Failed, noRow)

	deletes := s.Config.Delete && e.passes(ctx, trial{field: "Delete", shown: "DELETE", needs: "DELETE", statement: "DELETE FROM " + table + noRow})
	if locksRows := s.Version != nil || len(s.Statements) > 0; deletes && locksRows {
		e.passes(ctx, trial{field: "Table", shown: "a locking read", needs: "UPDATE", statement: "SELECT 1 FROM " + table + noRow + s.Syntax.Lock})
	}
	e.examineStatements(ctx)
}

func (e *examiner) examineStatements(ctx context.Context) {
	for _, statements := range e.schema.Statements {
		for i, statement := range statements {
			e.tryBound(ctx, trial{field: statementField(i), shown: statement.String()}, "", statement, "")
		}
	}
}

// tryBound tries a statement that holds a fragment with parameters, if there is one.
func (e *examiner) tryBound(ctx context.Context, t trial, before string, f Fragment, after string) {
	if f == nil {
		return
	}
	st := e.schema.Statement()
	t.statement = before + Bind(e.schema, st, f, Params{Attempt: 1}) + after
	t.args = st.Args()
	e.passes(ctx, t)
}

// examineQuotedNames catches what SQLite lets through: it reads a misspelt "name" as a string,
// and the condition would then quietly match no row or every row.
func (e *examiner) examineQuotedNames(field string, condition Fragment) {
	s := e.schema
	if !s.Syntax.NameMayBeText || condition.HasSubquery() {
		return
	}
	for _, t := range condition {
		if t.Kind == sqltext.Quoted && s.Relation.Column(t.Name()) == nil && !strings.EqualFold(t.Name(), s.Relation.Name) {
			e.faults.Add(field, "%s has no column %s; text goes in single quotes", s.Table.Name, t.Text)
		}
	}
}
