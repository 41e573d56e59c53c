package dialect

import (
	"context"
	"fmt"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

type postgresCatalog struct{}

func (c postgresCatalog) Describe(ctx context.Context, q client.Querier, schema, name string) (*Relation, error) {
	const query = `SELECT c.oid::bigint, n.nspname::text, c.relname::text, c.relkind::text, coalesce(obj_description(c.oid, 'pg_class'), ''),
			current_setting('server_encoding'), current_setting('client_encoding'),
			coalesce((SELECT min(inhrelid::regclass::text) FROM pg_inherits WHERE inhparent = c.oid), ''), row_security_active(c.oid)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass($1)`
	rel := new(Relation)
	var oid int64
	var kind, clientEncoding, child string
	var secured bool
	found, err := client.First(ctx, q, query, []any{doubleQuote.table(schema, name)}, &oid, &rel.Schema, &rel.Name, &kind, &rel.Comment,
		&rel.Charset, &clientEncoding, &child, &secured)
	if !found || err != nil {
		return nil, err
	}
	// The server cannot convert from these two.
	rel.Link.Recodes = clientEncoding != "UTF8" && rel.Charset != "SQL_ASCII" && rel.Charset != "MULE_INTERNAL"
	const ordinary, partitioned = "r", "p"
	if kind != ordinary && kind != partitioned {
		rel.Unfit = "it is not a table; name the table beneath it"
	} else if kind == ordinary && child != "" {
		rel.Unfit = "the table " + child + " inherits from it, and a unique index does not reach across the two, so a key may name more than one row; " +
			"use a partitioned table, or a task for each table that has no children"
	}
	if secured {
		if rel.RowSecurity, err = c.readPolicies(ctx, q, oid); err != nil {
			return nil, err
		}
	}
	if err := c.readColumns(ctx, q, oid, rel); err != nil {
		return nil, err
	}
	if err := c.readIndexes(ctx, q, oid, rel); err != nil {
		return nil, err
	}
	return rel, nil
}

func (postgresCatalog) readColumns(ctx context.Context, q client.Querier, oid int64, rel *Relation) error {
	label := "a.attname::text"
	if rel.Link.Recodes {
		label = "convert_to(a.attname::text, 'UTF8')"
	}
	query := `SELECT a.attname::text, ` + label + `, format_type(a.atttypid, a.atttypmod), NOT a.attnotnull, coalesce(pg_get_expr(d.adbin, d.adrelid), ''),
			b.typname::text, b.typcategory::text, b.typlen < 0,
			CASE WHEN a.attcollation <> t.typcollation THEN ' COLLATE ' || a.attcollation::regcollation::text ELSE '' END, leaf.*
		FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
			LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
			CROSS JOIN LATERAL ` + postgresLeaf("a.atttypid", "a.atttypmod") + ` leaf
		WHERE a.attrelid = $1::bigint::oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`
	const numbers = "N" // a category of types
	var read Column
	var base, category, collation string
	var varying bool
	var leaf postgresType
	dest := append([]any{&read.Name, &read.Label, &read.Type, &read.Nullable, &read.Default, &base, &category, &varying, &collation}, leaf.dest()...)
	return client.Each(ctx, q, query, []any{oid}, dest, func() error {
		c := new(read)
		c.Kind, c.Form = kindOfType(base), leaf.form()
		c.Capacity = Capacity{Characters: leaf.characters(), Charset: rel.Charset}
		c.Definition = c.Type + collation
		c.FoldsCase = base == "citext"
		c.Zoned = base == "timestamptz"
		c.OnlyIntegers = c.Kind == Integer
		c.Counts = c.OnlyIntegers
		switch {
		case base == "text", base == "bytea", base == "varchar":
			c.SizeFormat = "octet_length(%s)"
		case varying && category != numbers:
			c.SizeFormat = "pg_column_size(%s)" // perhaps compressed, so the length is checked again once read
		}
		rel.Columns = append(rel.Columns, c)
		return nil
	})
}

func (postgresCatalog) readIndexes(ctx context.Context, q client.Querier, oid int64, rel *Relation) error {
	const query = `SELECT i.indexrelid::regclass::text, i.indisunique, i.indisprimary, coalesce(pg_get_expr(i.indpred, i.indrelid), ''), coalesce(a.attname::text, '')
		FROM pg_index i CROSS JOIN generate_series(0, i.indnkeyatts - 1) n
			LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[n]
		WHERE i.indrelid = $1::bigint::oid AND i.indisvalid ORDER BY 1, n`
	var ix Index
	var name string
	return client.Each(ctx, q, query, []any{oid}, []any{&ix.Name, &ix.Unique, &ix.Primary, &ix.Condition, &name}, func() error {
		rel.addIndexColumn(ix, name)
		return nil
	})
}

func (postgresCatalog) readPolicies(ctx context.Context, q client.Querier, oid int64) (*RowSecurity, error) {
	// Role 0 is PUBLIC. Only a permissive policy gives access; a restrictive one narrows it.
	const query = `SELECT coalesce(string_agg(polcmd::text, ''), '') FROM pg_policy WHERE polrelid = $1::bigint::oid AND polpermissive
		AND EXISTS (SELECT FROM unnest(polroles) r WHERE CASE r WHEN 0 THEN true ELSE pg_has_role(r, 'USAGE') END)`
	var commands string
	_, err := client.First(ctx, q, query, []any{oid}, &commands)
	has := func(command string) bool { return strings.ContainsAny(commands, command+"*") }
	return &RowSecurity{Select: has("r"), Update: has("w"), Delete: has("d")}, err
}

func (postgresCatalog) Comments(ctx context.Context, q client.Querier, schema string) (map[string]string, error) {
	return readPairs(ctx, q, `SELECT c.relname::text, d.description FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		JOIN pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid = 0 WHERE n.nspname = $1`, schema)
}

func (postgresCatalog) Grant(ctx context.Context, q client.Querier, privileges Privileges, table string) string {
	user := "CURRENT_USER"
	_, _ = client.First(ctx, q, "SELECT quote_ident(current_user)", nil, &user) // the stand-in will do
	schema := `"public"`
	if parts, err := SplitName(table); err == nil && len(parts) == 2 {
		schema = doubleQuote.name(parts[0])
	}
	if privileges == ToCreateSide {
		return fmt.Sprintf("GRANT USAGE, CREATE ON SCHEMA %s TO %s", schema, user)
	}
	return fmt.Sprintf("GRANT %s ON %s TO %s; GRANT USAGE ON SCHEMA %s TO %[3]s", privileges, table, user, schema)
}

func (postgresCatalog) Advise(context.Context, client.Querier, *Relation) []Advice { return nil }
