package sqltable

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/sqltext"
)

// Description is a table as the database's catalogue has it.
type Description struct {
	Dialect Dialect
	// Schema is empty on SQLite.
	Schema, Name string
	Columns      []Column
	// PrimaryKey is empty if there is none.
	PrimaryKey []string
	// UniqueKeys are the column lists that could serve as [Config.Key], the primary key first.
	UniqueKeys [][]string
}

// Column is one column of a [Description].
type Column struct {
	Name string
	// Type is the database's own spelling, such as "character varying(20)".
	Type     string
	Nullable bool
	// Default is the SQL of the default value, or empty.
	Default string
}

// Describe looks a table up as [Config.Table] would. The dialect may be empty.
func Describe(ctx context.Context, db *sql.DB, dialect Dialect, table string) (Description, error) {
	d, err := dialectOf(db, dialect)
	if err != nil {
		return Description{}, err
	}
	rel, err := findTable(ctx, db, d, table)
	if err != nil {
		return Description{}, err
	}
	desc := Description{Dialect: d.syntax().name, Schema: rel.schema, Name: rel.name}
	for _, c := range rel.columns {
		desc.Columns = append(desc.Columns, c.Column)
	}
	for _, ix := range rel.indexes {
		if ix.primary {
			desc.PrimaryKey = ix.columns
			desc.UniqueKeys = slices.Insert(desc.UniqueKeys, 0, ix.columns)
		} else if ix.identifies() {
			desc.UniqueKeys = append(desc.UniqueKeys, ix.columns)
		}
	}
	return desc, nil
}

// relation is a table with all that the protocol needs to know of it.
type relation struct {
	schema, name string
	comment      string
	columns      []*column
	indexes      []*index
	// unfit says why the table cannot be used, if it cannot.
	unfit string
	// reusesKeys says that the database itself may give a deleted row's key to a new row.
	reusesKeys bool
}

type column struct {
	Column
	kind valueKind
	// definition is the type and collation with which a side table repeats the column.
	definition string
	// size is a format that gives the length in bytes of a value that may be long.
	size string
	// foldsCase says that values which differ only in case are equal.
	foldsCase bool
	// dense says that all values are integers, so that a run of them is a range.
	dense bool
	// zoned says that the value's text depends on the session's time zone.
	zoned bool
	// inexact says that a value read from the column may not find its row again.
	inexact bool
	// unordered says that ORDER BY and > disagree, as they do for a MySQL ENUM.
	unordered bool
}

type index struct {
	name            string
	columns         []string // "" stands for an expression
	unique, primary bool
	condition       string // of a partial index
}

func (ix *index) identifies() bool {
	return ix.unique && ix.condition == "" && !slices.Contains(ix.columns, "")
}

// addIndexColumn appends a column to the named index, which rows of a catalogue list one by one.
func (r *relation) addIndexColumn(ix index, column string) {
	if n := len(r.indexes); n == 0 || r.indexes[n-1].name != ix.name {
		r.indexes = append(r.indexes, &ix)
	}
	last := r.indexes[len(r.indexes)-1]
	last.columns = append(last.columns, column)
}

// column finds a column by its exact name, or else without its quotes, or else in any case.
func (r *relation) column(name string) *column {
	bare := name
	if parts, err := splitName(name); err == nil && len(parts) == 1 {
		bare = parts[0]
	}
	for _, matches := range []func(string) bool{
		func(s string) bool { return s == name },
		func(s string) bool { return s == bare },
		func(s string) bool { return strings.EqualFold(s, bare) },
	} {
		if i := slices.IndexFunc(r.columns, func(c *column) bool { return matches(c.Name) }); i >= 0 {
			return r.columns[i]
		}
	}
	return nil
}

func (r *relation) columnNames() []string { return namesOf(r.columns) }

func namesOf(columns []*column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// splitName splits a dotted name, whose parts may be quoted in any database's way.
func splitName(name string) ([]string, error) {
	tokens, err := sqltext.Scan(strings.TrimSpace(name), sqltext.SQLite)
	parts := []string{""}
	for _, t := range tokens {
		switch {
		case t.Text == ".":
			parts = append(parts, "")
		case t.Kind == sqltext.Quoted:
			parts[len(parts)-1] += t.Name()
		default:
			parts[len(parts)-1] += t.Text
		}
	}
	return parts, err
}

func splitTableName(field, name string) (schema, table string, err error) {
	parts, err := splitName(name)
	if err != nil || len(parts) > 2 || slices.Contains(parts, "") {
		return "", "", &lastcall.ConfigError{Field: field, Problem: fmt.Sprintf("%q is not a table's name; write TABLE or SCHEMA.TABLE", name)}
	}
	if len(parts) == 2 {
		return parts[0], parts[1], nil
	}
	return "", parts[0], nil
}

// findTable looks up the user's table, as written or else in lower case.
func findTable(ctx context.Context, q querier, d dialect, name string) (*relation, error) {
	schema, table, err := splitTableName("Table", name)
	if err != nil {
		return nil, err
	}
	rel, err := d.describe(ctx, q, schema, table)
	if rel == nil && err == nil && name != strings.ToLower(name) {
		rel, err = d.describe(ctx, q, strings.ToLower(schema), strings.ToLower(table))
	}
	if rel != nil {
		return rel, err
	}

	// A catalogue hides what the user may not read, so ask the table itself.
	quoted := d.syntax().qualify(schema, table)
	if err == nil {
		_, err = first(ctx, q, "SELECT 1 FROM "+quoted+" WHERE 1 = 0", nil, new(int))
	}
	problem := fmt.Sprintf("there is no table %s; correct the name, or create the table first", quoted)
	if err != nil {
		switch d.classify(err) {
		case classDenied:
			problem = fmt.Sprintf("%v; run: %s", err, d.grant(ctx, q, "SELECT, UPDATE, DELETE", quoted))
		case classSchema:
		default:
			return nil, fmt.Errorf("look up table %s: %w", quoted, err)
		}
	}
	return nil, &lastcall.ConfigError{Field: "Table", Problem: problem}
}
