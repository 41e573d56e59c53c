// Package schema describes a task's two tables, the user's and the side table, with every name
// looked up, quoted and checked against the database.
//
// A [Schema] never changes. When the database does, [Load] gives a new one.
package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/systable"
)

// Schema is a Config resolved against the catalogue.
type Schema struct {
	// Config has its defaults filled in.
	Config  Config
	Task    string
	Dialect *dialect.Dialect
	Syntax  *dialect.Syntax

	Relation *dialect.Relation
	Key      []*dialect.Column
	// Table is the user's table, and Side the task's own.
	Table Keyed
	Side  Side
	// History is the table of attempts, or nil if the task keeps none.
	History *systable.Table

	// Condition is Config.Pending, or nil.
	Condition Fragment
	// Pending is the condition for finding rows. StillPending is the same in a form that no index serves,
	// for statements by key: on stale statistics a planner would rather read every pending row.
	Pending, StillPending string
	// Order is the ORDER BY of finding.
	Order              string
	Sort, Done, Failed Fragment

	// Group, Partition, Version and Created are the columns that the config names, or nil.
	Group, Partition, Version, Created *dialect.Column
	// Outputs are what is delivered, Inputs the columns that they are made of, and Watched those of them whose change is an edit.
	Outputs         []Output
	Inputs, Watched []*dialect.Column
	// Records says that the items are rows of any shape, not structs.
	Records bool

	// Statements has a list for each handler that is made of SQL, and ParamColumns the values of the row that they bind.
	Statements   [][]Fragment
	ParamColumns map[string]Output
}

// Keyed is a table with its key, spelled for statements.
type Keyed struct {
	// Name is quoted. ByKey adds a hint to use the key's index, where the database needs one.
	Name, ByKey string
	// KeyRefs are the key's columns, and SelectKey the list that reads them.
	KeyRefs   []string
	SelectKey string
}

// Side is the side table.
type Side struct {
	Keyed
	// Schema and Bare are its name as the catalogue has it.
	Schema, Bare string
	SideState
}

// SideState is what the catalogue says of a side table.
type SideState struct {
	// Exists is false until a task has run.
	Exists bool
	// Extended says that it has the optional columns. If not, AddColumns has the statements that add them.
	Extended   bool
	AddColumns []string
	// Retype has the statements that make its key follow the type of the user's, if it does not.
	Retype []string
	// Alterable says that this account may run those statements. It is known only if there are any.
	Alterable bool
}

// Output is one value that is read from a row.
type Output struct {
	Name, SQL string
	// Column is nil for an expression.
	Column *dialect.Column
	Form   dialect.Form
	// JSON says that the config lists it as JSON.
	JSON bool
	// Field is its place in a struct.
	Field []int
}

// Statement begins a statement on either table.
func (s *Schema) Statement() *dialect.Statement { return s.Syntax.Statement(s.Key) }

// Ref returns a column of the user's table, qualified.
func (s *Schema) Ref(c *dialect.Column) string { return s.Table.Name + "." + s.Syntax.Quote(c.Name) }

// Exact returns an expression for a column whose value survives being read and bound again.
func (s *Schema) Exact(c *dialect.Column) string { return s.Syntax.Exact(c, s.Ref(c)) }

// Zoneless returns an expression for a column that has the same value in every session.
func (s *Schema) Zoneless(c *dialect.Column) string { return s.Syntax.Zoneless(c, s.Ref(c)) }

// Fingerprinted reports whether a row can be told from a later one with the same key.
func (s *Schema) Fingerprinted() bool { return s.Version != nil || s.Relation.ReusesKeys }

// IntegerKey reports whether the key is one integer, and so says which rows are newer.
func (s *Schema) IntegerKey() bool { return len(s.Key) == 1 && s.Key[0].Counts }

// OutputNames returns the names of the delivered values.
func (s *Schema) OutputNames() []string {
	return lists.Map(s.Outputs, func(o Output) string { return o.Name })
}

// outputIndex finds a delivered value by its exact name, or else in any case. It returns -1 if there is none.
func (s *Schema) outputIndex(name string) int {
	if i := slices.Index(s.OutputNames(), name); i >= 0 {
		return i
	}
	return slices.IndexFunc(s.Outputs, func(o Output) bool { return strings.EqualFold(o.Name, name) })
}

// GroupOf hashes a row's group, given the value of Exact(Group). A row without one is a group by itself.
func (s *Schema) GroupOf(k key.Key, value any) int64 {
	if value == nil {
		return int64(key.NewHash().Text("\x00").Key(k))
	}
	if s.Group.FoldsCase {
		value = strings.TrimRight(strings.ToLower(fmt.Sprintf("%s", value)), " ")
	}
	return int64(key.HashValue(value))
}

// columnList names the user's columns, for a message.
func (s *Schema) columnList() string { return lists.Commas(dialect.Names(s.Relation.Columns)) }
