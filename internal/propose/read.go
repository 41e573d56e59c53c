package propose

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/sqltable"
)

// Read describes the table of that name, and samples its status columns.
func Read(ctx context.Context, db *sql.DB, kind database.Kind, name string) (Table, error) {
	d, err := sqltable.Describe(ctx, db, "", name)
	if err != nil {
		return Table{}, err
	}
	t := Table{Kind: kind, Name: name, PrimaryKey: d.PrimaryKey, UniqueKeys: d.UniqueKeys}
	from := t.delimit(d.Name)
	if d.Schema != "" {
		from = t.delimit(d.Schema) + "." + from
	}
	for _, c := range d.Columns {
		column := Column{Name: c.Name, Type: c.Type, Nullable: c.Nullable, Default: c.Default}
		if column.isStatus() {
			column.Values = sample(ctx, db, t.delimit(c.Name), from)
		}
		t.Columns = append(t.Columns, column)
	}
	return t, nil
}

// sample returns a column's values in the first rows. It only sharpens a
// guess, so it settles for what it got before any error.
func sample(ctx context.Context, db *sql.DB, column, from string) (values []string) {
	//nolint:gosec // both names come from the catalogue, quoted
	rows, err := db.QueryContext(ctx, fmt.Sprintf("SELECT DISTINCT v FROM (SELECT %s AS v FROM %s LIMIT 10000) AS head WHERE v IS NOT NULL LIMIT 50", column, from))
	if err != nil {
		return nil
	}
	defer rows.Close()
	for value := ""; rows.Next() && rows.Scan(&value) == nil; {
		values = append(values, value)
	}
	_ = rows.Err()
	return values
}
