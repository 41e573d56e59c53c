package schema

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// sideFormat is the version of the side table's layout. A change to it needs a migration.
const sideFormat = 1

// entryColumns follow the key in a side table. docs/protocol.md says what each holds.
const entryColumns = `  state smallint NOT NULL,
  token bigint NOT NULL,
  due_ms bigint NOT NULL,
  seed bigint NOT NULL,
  fingerprint bigint,
  content bigint,
  row_group bigint,
  claimed_group bigint,
  attempts integer,
  crashes integer,
  lone_crashes integer,
  changes integer,
  last_error text`

// OptionalColumns follow entryColumns. They are nullable, so that earlier releases can work beside this one,
// and a task works without them where its account may not add them.
var OptionalColumns = []dialect.Column{
	{Name: "shape", Type: "bigint"},
	{Name: "column_hashes", Type: "text"},
	{Name: "storage_id", Type: "bigint"},
}

func declaration(c dialect.Column) string { return c.Name + " " + c.Type }

// commentPrefix begins the comment of every side table.
const commentPrefix = "lastcall "

// sidePurpose is what a side table records, in its comment, of the task that it was made for.
func sidePurpose(s *Schema) url.Values {
	purpose := url.Values{"format": {strconv.Itoa(sideFormat)}, "table": {s.Relation.Name}, "key": dialect.Names(s.Key)}
	if s.Group != nil {
		purpose.Set("ordered_by", s.Group.Name)
	}
	// Tables in several schemas may share a side schema, and even a name.
	if s.Config.SideSchema != "" && s.Side.Schema != s.Relation.Schema {
		purpose.Set("schema", s.Relation.Schema)
	}
	return purpose
}

// parsePurpose reads a table's comment, and reports whether it is a side table's.
func parsePurpose(comment string) (url.Values, bool) {
	query, ours := strings.CutPrefix(comment, commentPrefix)
	purpose, err := url.ParseQuery(query)
	return purpose, ours && err == nil && purpose.Has("format")
}

// SideDDL returns the statements that create the side table, and before it the side schema.
func SideDDL(s *Schema) []string {
	return append(createSideSchema(s), s.Syntax.SideDDL(sideSpec(s))...)
}

// createSideSchema returns the statement that creates the side table's schema, if that is lastcall's to create.
func createSideSchema(s *Schema) []string {
	if s.Config.SideSchema == "" || s.Side.Schema == s.Relation.Schema {
		return nil
	}
	return []string{s.Dialect.Setup.CreateSchema(s.Side.Schema)}
}

func sideSpec(s *Schema) dialect.SideSpec {
	var keyColumns strings.Builder
	for i, c := range s.Key {
		fmt.Fprintf(&keyColumns, "  %s %s NOT NULL,\n", s.Side.KeyRefs[i], c.Definition)
	}
	optional := ",\n  " + strings.Join(lists.Map(OptionalColumns, declaration), ",\n  ")
	return dialect.SideSpec{
		Schema:     s.Side.Schema,
		Key:        s.Key,
		Name:       s.Side.Bare,
		Quoted:     s.Side.Name,
		Body:       keyColumns.String() + entryColumns + optional + ",\n  PRIMARY KEY (" + lists.Commas(s.Side.KeyRefs) + ")",
		Comment:    commentPrefix + sidePurpose(s).Encode(),
		Grouped:    s.Group != nil,
		IntegerKey: len(s.Key) == 1 && s.Key[0].OnlyIntegers,
	}
}

// recomment returns the statements that give a table the comment of the task's side table, or nil if it has not the columns of one.
func recomment(s *Schema, side *dialect.Relation) []string {
	required := slices.Clone(s.Side.KeyRefs)
	for line := range strings.Lines(entryColumns) {
		required = append(required, strings.Fields(line)[0])
	}
	allowed := slices.Concat(required, lists.Map(OptionalColumns, func(c dialect.Column) string { return c.Name }))
	columns := dialect.Names(side.Columns)
	within := func(some, all []string) bool {
		return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
	}
	if !within(required, columns) || !within(columns, allowed) {
		return nil
	}
	return s.Dialect.Setup.Recomment(sideSpec(s), columns)
}
