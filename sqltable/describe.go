package sqltable

import (
	"context"
	"database/sql"
	"slices"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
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
	rel, err := schema.Lookup(ctx, client.FromSQL(db), d, table)
	if err != nil {
		return Description{}, err
	}
	desc := Description{Dialect: Dialect(d.Name), Schema: rel.Schema, Name: rel.Name}
	for _, c := range rel.Columns {
		desc.Columns = append(desc.Columns, Column{Name: c.Name, Type: c.Type, Nullable: c.Nullable, Default: c.Default})
	}
	for _, ix := range rel.Indexes {
		if ix.Primary {
			desc.PrimaryKey = ix.Columns
			desc.UniqueKeys = slices.Insert(desc.UniqueKeys, 0, ix.Columns)
		} else if ix.Identifies() {
			desc.UniqueKeys = append(desc.UniqueKeys, ix.Columns)
		}
	}
	return desc, nil
}
