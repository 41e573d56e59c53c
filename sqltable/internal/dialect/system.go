package dialect

import (
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// ColumnType is a type that every database can give a column of one of lastcall's own tables.
type ColumnType int

const (
	// IntegerColumn holds 64 bits.
	IntegerColumn ColumnType = iota
	// SerialColumn is an integer that the database generates and never reuses. It must be the whole primary key.
	SerialColumn
	// NameColumn is text of up to [MaxNameColumn] characters, which an index can hold and in which case matters.
	NameColumn
	// TextColumn is text of any length.
	TextColumn
	// TimeColumn is an instant.
	TimeColumn
)

// MaxNameColumn is the most characters that a [NameColumn] holds.
const MaxNameColumn = 255

// SystemColumn is one column of a [SystemSpec].
type SystemColumn struct {
	Name     string
	Type     ColumnType
	Nullable bool
}

// SystemSpec describes one of lastcall's own tables to [Setup.CreateSystem]. The names of its columns need no quotes.
type SystemSpec struct {
	Name, Quoted string
	Comment      string
	Columns      []SystemColumn
	Key          []string
	Indexes      [][]string
}

// body lists the columns and the primary key. The type of a serial column declares the key itself.
func (t SystemSpec) body(types map[ColumnType]string) string {
	var lines []string
	serial := false
	for _, c := range t.Columns {
		line := "  " + c.Name + " " + types[c.Type]
		if c.Type == SerialColumn {
			serial = true
		} else if !c.Nullable {
			line += " NOT NULL"
		}
		lines = append(lines, line)
	}
	if !serial {
		lines = append(lines, "  PRIMARY KEY ("+lists.Commas(t.Key)+")")
	}
	return strings.Join(lines, ",\n")
}

// createIndexes is for databases on which an index has a statement, and a name in the schema, of its own.
func (t SystemSpec) createIndexes() (statements []string) {
	for _, columns := range t.Indexes {
		name := doubleQuote.name(ShortName(t.Name + "__" + strings.Join(columns, "_")))
		statements = append(statements, "CREATE INDEX IF NOT EXISTS "+name+" ON "+t.Quoted+" ("+lists.Commas(columns)+")")
	}
	return statements
}
