package dialect

import (
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// Relation is a table as the catalogue has it.
type Relation struct {
	Schema, Name string
	Comment      string
	Columns      []*Column
	Indexes      []*Index
	// Unfit says why the table cannot be used, if it cannot.
	Unfit string
	// ToTransact, if set, is the statement that the table needs before a write to it can be rolled back.
	ToTransact string
	// ReusesKeys says that the database itself may give a deleted row's key to a new row.
	ReusesKeys bool
	Link       Link
	// Charset is the character set of all the database's text, if it has one.
	Charset string
	// RowSecurity is set if policies limit the rows that the current user can see or change.
	RowSecurity *RowSecurity
	// Server is the server's version, where its Observer needs that.
	Server string
}

// RowSecurity says for which commands the current user has a policy. Without one, a command finds no row.
type RowSecurity struct{ Select, Update, Delete bool }

// Column is one column of a [Relation].
type Column struct {
	// Name is in the connection's encoding, as statements need it. Label is the same in UTF-8.
	Name, Label string
	// Type is the database's own spelling, and Default the SQL of the default value.
	Type, Default string
	Nullable      bool
	Kind          Kind
	Form          Form
	Capacity      Capacity
	// Definition is the type and collation with which a side table repeats the column.
	Definition string
	// SizeFormat turns the column into SQL for its length in bytes. It is empty if the values are always short.
	SizeFormat string
	// IndexBytes is the room that a value takes in a MySQL index.
	IndexBytes int
	// Converted says that MySQL keeps the text in another character set than the connection's.
	Converted bool
	// FoldsCase says that values which differ only in case are equal.
	FoldsCase bool
	// OnlyIntegers says that every value is an integer, so a range between two of them holds no surprises.
	OnlyIntegers bool
	// Counts says that the column is meant for integers, so a greater value is most likely a newer row.
	Counts bool
	// Zoned says that the value's text depends on the session's time zone.
	Zoned bool
	// Inexact says that a value read from the column may not find its row again.
	Inexact bool
	// Unordered says that ORDER BY and > disagree, as they do for a MySQL ENUM.
	Unordered bool
}

// Index is one index of a [Relation].
type Index struct {
	Name string
	// Columns has "" in the place of an expression.
	Columns         []string
	Unique, Primary bool
	// Condition is that of a partial index.
	Condition string
}

// Identifies reports whether the index's columns could be a key.
func (ix *Index) Identifies() bool {
	return ix.Unique && ix.Condition == "" && !slices.Contains(ix.Columns, "")
}

// PrimaryKey returns the primary key's index, or nil.
func (r *Relation) PrimaryKey() *Index {
	if i := slices.IndexFunc(r.Indexes, func(ix *Index) bool { return ix.Primary }); i >= 0 {
		return r.Indexes[i]
	}
	return nil
}

// addIndexColumn appends a column to the named index, since a catalogue lists them one by one.
func (r *Relation) addIndexColumn(ix Index, column string) {
	if n := len(r.Indexes); n == 0 || r.Indexes[n-1].Name != ix.Name {
		r.Indexes = append(r.Indexes, &ix)
	}
	last := r.Indexes[len(r.Indexes)-1]
	last.Columns = append(last.Columns, column)
}

// Column finds a column by its exact name, or else without its quotes, or else in any case. It returns nil if there is none.
func (r *Relation) Column(name string) *Column {
	bare := name
	if parts, err := SplitName(name); err == nil && len(parts) == 1 {
		bare = parts[0]
	}
	for _, matches := range []func(*Column) bool{
		func(c *Column) bool { return c.Label == name || c.Name == name },
		func(c *Column) bool { return c.Label == bare },
		func(c *Column) bool { return strings.EqualFold(c.Label, bare) },
	} {
		if i := slices.IndexFunc(r.Columns, matches); i >= 0 {
			return r.Columns[i]
		}
	}
	return nil
}

// Names returns the names of columns.
func Names(columns []*Column) []string {
	return lists.Map(columns, func(c *Column) string { return c.Name })
}

// KeyColumns says how to pack the values of these columns into a key.
func KeyColumns(columns []*Column) []key.Column {
	return lists.Map(columns, func(c *Column) key.Column {
		return key.Column{Integer: c.OnlyIntegers, Binary: c.Kind == Binary || c.Kind == Dynamic}
	})
}

// SplitName splits a dotted name, whose parts may be quoted in any database's way.
func SplitName(name string) ([]string, error) {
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
