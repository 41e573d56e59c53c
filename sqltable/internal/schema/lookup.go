package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

func splitTableName(field, name string) (schema, table string, err error) {
	parts, err := dialect.SplitName(name)
	if err != nil || len(parts) > 2 || slices.Contains(parts, "") {
		return "", "", fault.New(field, "%q is not a table's name; write TABLE or SCHEMA.TABLE", name)
	}
	if len(parts) == 2 {
		return parts[0], parts[1], nil
	}
	return "", parts[0], nil
}

// Lookup finds the user's table, as written or else in lower case.
func Lookup(ctx context.Context, q client.Querier, d *dialect.Dialect, name string) (*dialect.Relation, error) {
	schema, table, err := splitTableName("Table", name)
	if err != nil {
		return nil, err
	}
	rel, err := d.Catalog.Describe(ctx, q, schema, table)
	if rel == nil && err == nil && name != strings.ToLower(name) {
		rel, err = d.Catalog.Describe(ctx, q, strings.ToLower(schema), strings.ToLower(table))
	}
	if rel != nil {
		return rel, nil
	}

	// A catalogue hides what the user may not read, so ask the table itself.
	quoted := d.Syntax.Qualify(schema, table)
	if err == nil {
		_, err = client.First(ctx, q, "SELECT 1 FROM "+quoted+" WHERE 1 = 0", nil, new(int))
	}
	switch {
	case err == nil, d.Engine.Classify(err) == dialect.Misfit:
		return nil, fault.New("Table", "there is no table %s; correct the name, or create the table first", quoted)
	case d.Engine.Classify(err) == dialect.Denied:
		return nil, denied("Table", "%v; run: %s", err, d.Catalog.Grant(ctx, q, "SELECT, UPDATE, DELETE", quoted))
	}
	return nil, fmt.Errorf("look up table %s: %w", quoted, err)
}
