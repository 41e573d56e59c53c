package sqltable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
)

type postgres struct{}

var postgresSyntax = syntax{
	name:   Postgres,
	flavor: sqltext.Postgres,
	quoter: `"`,
	// now() would be the start of the transaction. The SELECT has it worked out once per statement.
	now:         "(SELECT (extract(epoch FROM statement_timestamp()) * 1000)::bigint)",
	lock:        " FOR NO KEY UPDATE",
	skipLocked:  " FOR NO KEY UPDATE SKIP LOCKED",
	walkIndex:   "SET LOCAL enable_sort = off",
	maxKeys:     2000,
	cachesPlans: true,
}

func (postgres) syntax() *syntax { return &postgresSyntax }

func (postgres) describe(ctx context.Context, q querier, schema, name string) (*relation, error) {
	rel := new(relation)
	var oid int64
	var kind string
	found, err := first(ctx, q, `SELECT c.oid::bigint, n.nspname::text, c.relname::text, c.relkind::text, coalesce(obj_description(c.oid, 'pg_class'), '')
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass($1)`,
		[]any{postgresSyntax.qualify(schema, name)}, &oid, &rel.schema, &rel.name, &kind, &rel.comment)
	if !found || err != nil {
		return nil, err
	}
	if kind != "r" && kind != "p" {
		rel.unfit = "it is not a table; name the table beneath it"
	}

	var c Column
	var base, category, collation string
	var varying bool
	err = each(ctx, q, `SELECT a.attname::text, format_type(a.atttypid, a.atttypmod), NOT a.attnotnull, coalesce(pg_get_expr(d.adbin, d.adrelid), ''),
			b.typname::text, b.typcategory::text, b.typlen < 0,
			CASE WHEN a.attcollation <> t.typcollation THEN ' COLLATE ' || a.attcollation::regcollation::text ELSE '' END
		FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
			LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
		WHERE a.attrelid = $1::bigint::oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`,
		[]any{oid}, []any{&c.Name, &c.Type, &c.Nullable, &c.Default, &base, &category, &varying, &collation}, func() error {
			col := &column{Column: c, kind: kindOfType(base), definition: c.Type + collation, foldsCase: base == "citext"}
			col.dense, col.zoned = col.kind == kindInteger, base == "timestamptz"
			switch {
			case base == "text", base == "bytea", base == "varchar":
				col.size = "octet_length(%s)"
			case varying && category != "N":
				col.size = "pg_column_size(%s)" // perhaps compressed, so the length is checked again once read
			}
			if category == "A" {
				col.kind = kindArray
			}
			rel.columns = append(rel.columns, col)
			return nil
		})
	if err != nil {
		return nil, err
	}

	var ix index
	var columnName string
	return rel, each(ctx, q, `SELECT i.indexrelid::regclass::text, i.indisunique, i.indisprimary, coalesce(pg_get_expr(i.indpred, i.indrelid), ''), coalesce(a.attname::text, '')
		FROM pg_index i CROSS JOIN generate_series(0, i.indnkeyatts - 1) n
			LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[n]
		WHERE i.indrelid = $1::bigint::oid AND i.indisvalid ORDER BY 1, n`,
		[]any{oid}, []any{&ix.name, &ix.unique, &ix.primary, &ix.condition, &columnName}, func() error {
			rel.addIndexColumn(ix, columnName)
			return nil
		})
}

func (postgres) comments(ctx context.Context, q querier, schema string) (map[string]string, error) {
	return readComments(ctx, q, `SELECT c.relname::text, d.description FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		JOIN pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid = 0 WHERE n.nspname = $1`, schema)
}

func readComments(ctx context.Context, q querier, query, schema string) (map[string]string, error) {
	comments := map[string]string{}
	var name, comment string
	return comments, each(ctx, q, query, []any{schema}, []any{&name, &comment}, func() error {
		comments[name] = comment
		return nil
	})
}

// sideDDL has no IF NOT EXISTS: of several first starts one commits, and the others fail and look again.
func (postgres) sideDDL(side sideSpec) []string {
	ddl := []string{
		"CREATE TABLE " + side.quoted + " (\n" + side.body + "\n)",
		"COMMENT ON TABLE " + side.quoted + " IS '" + side.comment + "'",
		"CREATE INDEX ON " + side.quoted + " (state, due_ms)",
	}
	if side.ordered {
		ddl = append(ddl, "CREATE UNIQUE INDEX ON "+side.quoted+" (claimed_group)")
	}
	return ddl
}

var explainable = regexp.MustCompile(`(?i)^\s*(select|insert|update|delete|merge|with|values)\b`)

// try prefers EXPLAIN, which also checks privileges.
func (postgres) try(ctx context.Context, tx *sql.Tx, statement string, args []any) error {
	if !explainable.MatchString(statement) {
		return prepare(ctx, tx, statement)
	}
	_, err := tx.ExecContext(ctx, "EXPLAIN "+statement, args...)
	return err
}

func prepare(ctx context.Context, tx *sql.Tx, statement string) error {
	prepared, err := tx.PrepareContext(ctx, statement)
	if err != nil {
		return err
	}
	return prepared.Close() //nolint:sqlclosecheck // its error is the result
}

func (postgres) grant(ctx context.Context, q querier, privileges, table string) string {
	user := "CURRENT_USER"
	_, _ = first(ctx, q, "SELECT quote_ident(current_user)", nil, &user) // the stand-in will do
	schema := `"public"`
	if parts, err := splitName(table); err == nil && len(parts) == 2 {
		schema = postgresSyntax.quote(parts[0])
	}
	if privileges == "CREATE" {
		return fmt.Sprintf("GRANT USAGE, CREATE ON SCHEMA %s TO %s", schema, user)
	}
	return fmt.Sprintf("GRANT %s ON %s TO %s; GRANT USAGE ON SCHEMA %s TO %[3]s", privileges, table, user, schema)
}

func (postgres) classify(err error) errorClass {
	coded, ok := errors.AsType[interface {
		error
		SQLState() string
	}](err)
	if !ok || len(coded.SQLState()) != 5 {
		return classifyUncoded(err)
	}
	switch code := coded.SQLState(); code {
	case "40001", "40P01", "55P03":
		return classConflict
	case "23505":
		return classDuplicate
	case "25P02": // an earlier statement failed, and its error was swallowed
		return classRefused
	case "42501":
		return classDenied
	default:
		switch code[:2] {
		case "08", "25", "26", "28", "3D", "53", "57", "58", "XX":
			return classOutage
		case "0A", "3F", "42":
			return classSchema
		}
		return classRefused
	}
}

// begin forces custom plans: one cached while a table was nearly empty scans all of it once it has filled.
func (postgres) begin(ctx context.Context, conn *sql.Conn, limits txLimits) (*sql.Tx, func(), error) {
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, func() {}, err
	}
	settings := "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off; " +
		"SET LOCAL idle_in_transaction_session_timeout = " + strconv.FormatInt(limits.idle.Milliseconds(), 10)
	if limits.impatient {
		settings += "; SET LOCAL lock_timeout = 200"
	}
	if _, err := tx.ExecContext(ctx, settings); err != nil {
		_ = tx.Rollback() // the first error is the one to tell
		return nil, func() {}, err
	}
	return tx, func() {}, nil
}

func (postgres) exact(c *column, ref string) string {
	switch {
	case c.dense:
		return ref
	case c.zoned:
		return "((" + ref + " AT TIME ZONE 'UTC')::text || '+00')"
	}
	return "(" + ref + "::text || '')" // the || keeps ORDER BY from taking this for the column
}

func (postgres) typed(c *column, placeholder string) string {
	return "CAST(" + placeholder + " AS " + c.Type + ")"
}

func (p postgres) in(a *args, refs []string, keys []key) string {
	if ranges := a.ranges(refs, keys, a.between); ranges != "" {
		return ranges
	}
	arrays := p.keyArrays(a, keys)
	if len(refs) == 1 {
		return refs[0] + " = ANY(" + arrays[0] + ")"
	}
	return "(" + list(refs) + ") IN (SELECT * FROM unnest(" + list(arrays) + "))"
}

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// keyArrays binds one array per key column, as text, which every driver can send.
func (postgres) keyArrays(a *args, keys []key) []string {
	texts := make([][]byte, len(a.key))
	for _, k := range keys {
		if k.isInt() {
			texts[0] = strconv.AppendInt(append(texts[0], ','), k.n, 10)
			continue
		}
		for i, v := range k.values() {
			texts[i] = append(append(append(texts[i], `,"`...), arrayEscaper.Replace(fmt.Sprint(v))...), '"')
		}
	}
	arrays := make([]string, len(texts))
	for i, text := range texts {
		arrays[i] = a.bind("{"+string(text[1:])+"}") + "::" + a.key[i].Type + "[]"
	}
	return arrays
}

func (p postgres) insertEntries(a *args, into insertion) string {
	shared := into.shared(a, a.syntax.now)
	arrays := p.keyArrays(a, mapped(into.rows, (*receipt).rowKey))
	for _, extra := range into.extras {
		values := mapped(into.rows, func(r *receipt) string { return strconv.FormatInt(extra.value(r), 10) })
		arrays = append(arrays, a.bind("{"+strings.Join(values, ",")+"}")+"::bigint[]")
	}
	return "INSERT INTO " + a.side + " (" + into.columns() + ") SELECT *, " + shared + " FROM unnest(" + list(arrays) + ") ON CONFLICT DO NOTHING"
}
