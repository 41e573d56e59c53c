package systable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// ErrUnusable matches the error of a table that this account cannot create or use, and that a person must mend.
// The error's text says how. Any other error from this package means that the database could not be asked.
var ErrUnusable = errors.New("the table cannot be used")

type unusableError struct {
	text string
	// denied says that a grant would mend it.
	denied bool
}

func (e unusableError) Error() string { return e.text }
func (e unusableError) Unwrap() error { return ErrUnusable }

// Table is one of lastcall's own tables in one schema. It need not exist.
type Table struct {
	// Schema and Name are as the catalogue has them, and Quoted is for statements.
	Schema, Name, Quoted string

	spec    Spec
	dialect *dialect.Dialect
}

// In returns the table that has this layout in a schema, which is empty on SQLite.
func (s Spec) In(d *dialect.Dialect, schema string) *Table {
	name := prefix + s.Name
	return &Table{Schema: schema, Name: name, Quoted: d.Syntax.Qualify(schema, name), spec: s, dialect: d}
}

// DDL returns the statements that create the table in a schema that exists. They are safe to run twice.
func (t *Table) DDL() []string {
	return t.dialect.Setup.CreateSystem(dialect.SystemSpec{
		Name: t.Name, Quoted: t.Quoted, Comment: "lastcall system=" + t.spec.Name,
		Columns: t.spec.Columns, Key: t.spec.Key, Indexes: t.spec.Indexes,
	})
}

// Planned describes the table as far as that is known before it exists. Its key must be no serial column.
func (t *Table) Planned() *dialect.Relation {
	rel := &dialect.Relation{Schema: t.Schema, Name: t.Name, Indexes: []*dialect.Index{{Columns: t.spec.Key, Unique: true, Primary: true}}}
	for _, c := range t.spec.Columns {
		declared := t.dialect.Setup.TypeName(c.Type)
		rel.Columns = append(rel.Columns, &dialect.Column{Name: c.Name, Label: c.Name, Type: declared, Definition: declared, Nullable: c.Nullable})
	}
	return rel
}

// Script is DDL, followed by the grant that this account would still lack.
func (t *Table) Script(ctx context.Context, pool client.Pool) ([]string, error) {
	err := t.Check(ctx, pool)
	unusable, ok := errors.AsType[unusableError](err)
	switch {
	case err == nil:
		return t.DDL(), nil
	case ok && unusable.denied:
		return append(t.DDL(), t.grant(ctx, pool)), nil
	}
	return nil, err
}

// Look reports whether the table exists, with reads alone. It fails if the table cannot be used.
func (t *Table) Look(ctx context.Context, pool client.Pool) (exists bool, err error) {
	found, err := t.dialect.Catalog.Describe(ctx, pool, t.Schema, t.Name)
	if err == nil && found == nil {
		return false, nil
	}
	if err == nil {
		if problem := t.misfit(found); problem != "" {
			return true, unusableError{text: fmt.Sprintf("%s is not lastcall's: %s; rename or drop it", t.Quoted, problem)}
		}
		err = t.tryWrites(ctx, pool)
	}
	if t.isDenied(err) {
		return found != nil, t.lacksPrivilege(ctx, pool, "used", found != nil)
	}
	return found != nil, err
}

// Check returns the error that Ensure would, with reads alone.
func (t *Table) Check(ctx context.Context, pool client.Pool) error {
	if exists, err := t.Look(ctx, pool); exists || err != nil {
		return err
	}
	return t.checkCreatable(ctx, pool)
}

// Ensure creates the table, and its schema, if they are missing. It is safe beside other processes that do the same.
// It asks for the privilege first, so an account without it leaves no errors in the server's log.
func (t *Table) Ensure(ctx context.Context, db *conn.DB) error {
	pool := db.Pool()
	if exists, err := t.Look(ctx, pool); exists || err != nil {
		return err
	}
	if err := t.checkCreatable(ctx, pool); err != nil {
		return err
	}
	createErr := t.create(ctx, db)
	// What counts is the table afterwards, since a peer may have been quicker.
	switch exists, err := t.Look(ctx, pool); {
	case exists || err != nil:
		return err
	case t.isDenied(createErr):
		return t.lacksPrivilege(ctx, pool, "created", false)
	case createErr == nil:
		return fmt.Errorf("%s was dropped as soon as it was created", t.Quoted)
	case db.Inconclusive(createErr), db.Classify(createErr).Passes():
		return fmt.Errorf("create %s: %w", t.Quoted, createErr)
	}
	return unusableError{text: fmt.Sprintf("%s cannot be created: %v; the statements are: %s", t.Quoted, createErr, OneLine(t.DDL()))}
}

func (t *Table) create(ctx context.Context, db *conn.DB) error {
	run := func(statements ...string) error {
		return db.Write(ctx, conn.Options{Job: "create " + t.Name, NoSideTable: true}, func(ctx context.Context, tx client.Querier) error {
			for _, statement := range statements {
				if _, err := tx.Exec(ctx, statement); err != nil {
					return err
				}
			}
			return nil
		})
	}
	// Even IF NOT EXISTS takes the right to create schemas.
	hasSchema, err := t.dialect.Setup.HasSchema(ctx, db.Pool(), t.Schema)
	if err != nil {
		return err
	}
	if !hasSchema {
		_ = run(t.dialect.Setup.CreateSchema(t.Schema)) // a peer may have been quicker, and if not the next statement fails too
	}
	return run(t.DDL()...)
}

func (t *Table) misfit(found *dialect.Relation) string {
	for _, c := range t.spec.Columns {
		if found.Column(c.Name) == nil {
			return "it has no column " + c.Name
		}
	}
	return found.Unfit
}

// tryWrites has the database check the statements that take each privilege.
func (t *Table) tryWrites(ctx context.Context, pool client.Pool) error {
	column := t.spec.Key[0]
	return client.InTrial(ctx, pool, func(tx client.Tx) error {
		for _, format := range []string{"INSERT INTO %s (%s) SELECT %[2]s FROM %[1]s", "UPDATE %s SET %s = %[2]s", "DELETE FROM %[1]s"} {
			if err := t.dialect.Engine.Try(ctx, tx, fmt.Sprintf(format, t.Quoted, column)+" WHERE 1 = 0", nil); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *Table) checkCreatable(ctx context.Context, pool client.Pool) error {
	may := false
	err := client.InTrial(ctx, pool, func(tx client.Tx) (err error) {
		may, err = t.dialect.Setup.MayCreate(ctx, tx, dialect.SideSpec{Schema: t.Schema, Name: t.Name, Quoted: t.Quoted})
		return err
	})
	if err == nil && !may {
		return t.lacksPrivilege(ctx, pool, "created", false)
	}
	return err
}

func (t *Table) lacksPrivilege(ctx context.Context, pool client.Pool, verb string, exists bool) error {
	fix := []string{t.grant(ctx, pool)}
	if !exists {
		fix = slices.Concat(t.DDL(), fix)
	}
	return unusableError{denied: true, text: fmt.Sprintf("%s cannot be %s by this account; run what `lastcall ddl` prints, or: %s", t.Quoted, verb, OneLine(fix))}
}

func (t *Table) grant(ctx context.Context, pool client.Pool) string {
	return t.dialect.Catalog.Grant(ctx, pool, dialect.ToUseSide, t.Quoted)
}

func (t *Table) isDenied(err error) bool {
	return err != nil && t.dialect.Engine.Classify(err) == dialect.Denied
}

// OneLine joins statements for a message. It drops the comment that would swallow the rest of the line.
func OneLine(statements []string) string {
	var words []string
	for line := range strings.Lines(strings.Join(statements, "; ")) {
		line, _, _ = strings.Cut(line, " -- lastcall ")
		words = append(words, strings.TrimSpace(line))
	}
	return strings.Join(words, " ")
}
