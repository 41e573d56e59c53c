package sqltable

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
)

type sqlite struct{}

var sqliteSyntax = syntax{
	name:         SQLite,
	flavor:       sqltext.SQLite,
	quoter:       `"`,
	now:          "(SELECT CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER))",
	maxKeys:      2000,
	singleWriter: true,
}

func (sqlite) syntax() *syntax { return &sqliteSyntax }

var sqliteComment = regexp.MustCompile(`-- (lastcall \S+)`)

func (sqlite) describe(ctx context.Context, q querier, schema, name string) (*relation, error) {
	rel := new(relation)
	var kind, definition string
	found, err := first(ctx, q, "SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE",
		[]any{name}, &rel.name, &kind, &definition)
	if !found || err != nil || (schema != "" && !strings.EqualFold(schema, "main")) {
		return nil, err
	}
	if kind == "view" {
		rel.unfit = "it is a view; name the table beneath it"
	}
	if m := sqliteComment.FindStringSubmatch(definition); m != nil {
		rel.comment = m[1]
	}
	tokens, _ := sqltext.Scan(definition, sqltext.SQLite) // SQLite has parsed it
	rel.reusesKeys = !slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return strings.EqualFold(t.Text, "AUTOINCREMENT") })

	var c Column
	var primary []*column
	var keyPosition int
	err = each(ctx, q, `SELECT name, type, NOT "notnull", coalesce(dflt_value, ''), pk FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid`,
		[]any{rel.name}, []any{&c.Name, &c.Type, &c.Nullable, &c.Default, &keyPosition}, func() error {
			col := &column{Column: c, kind: sqliteKind(c.Type), definition: c.Type}
			if strings.EqualFold(c.Type, "ANY") {
				col.definition = ""
			}
			if !strings.Contains(strings.ToUpper(c.Type), "INT") && (col.kind == kindDynamic || col.kind == kindJSON) {
				col.size = "octet_length(%s)"
			}
			if rel.columns = append(rel.columns, col); keyPosition > 0 {
				primary = append(primary, col)
			}
			return nil
		})
	if err != nil {
		return nil, err
	}

	var ix index
	var columnName, collation string
	err = each(ctx, q, `SELECT l.name, l."unique", l.origin = 'pk',
			CASE WHEN l.partial THEN (SELECT sql FROM sqlite_master WHERE name = l.name) ELSE '' END, coalesce(x.name, ''), x.coll
		FROM pragma_index_list(?) l, pragma_index_xinfo(l.name) x WHERE x.key ORDER BY l.name, x.seqno`,
		[]any{rel.name}, []any{&ix.name, &ix.unique, &ix.primary, &ix.condition, &columnName, &collation}, func() error {
			rel.addIndexColumn(ix, columnName)
			if col := rel.column(columnName); col != nil && ix.unique && !strings.EqualFold(collation, "BINARY") && col.definition == col.Type {
				col.definition += " COLLATE " + sqliteSyntax.quote(collation)
			}
			return nil
		})
	// A primary key that has no index of its own is the rowid.
	if len(primary) == 1 && !slices.ContainsFunc(rel.indexes, func(ix *index) bool { return ix.primary }) {
		primary[0].dense, primary[0].Nullable = true, false
		rel.addIndexColumn(index{unique: true, primary: true}, primary[0].Name)
	}
	return rel, err
}

// sqliteKind reads what a declared type promises. Any column may hold any value all the same.
func sqliteKind(declared string) valueKind {
	switch kind := kindOfType(declared); kind {
	case kindJSON, kindDecimal, kindBool, kindDate, kindTime:
		return kind
	default:
		return kindDynamic
	}
}

func (sqlite) comments(ctx context.Context, q querier, _ string) (map[string]string, error) {
	comments := map[string]string{}
	var name, definition string
	err := each(ctx, q, "SELECT name, sql FROM sqlite_master WHERE type = 'table'", nil, []any{&name, &definition}, func() error {
		if m := sqliteComment.FindStringSubmatch(definition); m != nil {
			comments[name] = m[1]
		}
		return nil
	})
	return comments, err
}

func (sqlite) sideDDL(side sideSpec) []string {
	options := " WITHOUT ROWID"
	if side.integerKey {
		options = ""
	}
	index := func(suffix string) string {
		return "IF NOT EXISTS " + sqliteSyntax.quote(side.name+suffix) + " ON " + side.quoted
	}
	ddl := []string{
		"CREATE TABLE IF NOT EXISTS " + side.quoted + " ( -- " + side.comment + "\n" + side.body + "\n)" + options,
		"CREATE INDEX " + index("_due") + " (state, due_ms)",
	}
	if side.ordered {
		ddl = append(ddl, "CREATE UNIQUE INDEX "+index("_group")+" (claimed_group)")
	}
	return ddl
}

func (sqlite) try(ctx context.Context, tx *sql.Tx, statement string, args []any) error {
	rows, err := tx.QueryContext(ctx, "EXPLAIN "+statement, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return rows.Err()
}

func (sqlite) grant(context.Context, querier, string, string) string {
	return "make the database file and its folder writable"
}

func (sqlite) classify(err error) errorClass {
	code := 0
	if coded, ok := errors.AsType[interface {
		error
		Code() int
	}](err); ok {
		code = coded.Code() & 0xff
	}
	text := err.Error()
	switch {
	case code == 5, code == 6, strings.Contains(text, "database is locked"): // BUSY, LOCKED
		return classConflict
	case code == 8: // READONLY
		return classDenied
	case slices.Contains([]int{7, 9, 10, 11, 13, 14, 15, 26}, code): // NOMEM, INTERRUPT, IOERR, CORRUPT, FULL, CANTOPEN, PROTOCOL, NOTADB
		return classOutage
	case strings.Contains(text, "UNIQUE constraint failed"):
		return classDuplicate
	case strings.Contains(text, "no such "), strings.Contains(text, "syntax error"):
		return classSchema
	}
	return classifyUncoded(err)
}

// begin takes the write lock at once, since a transaction that reads first cannot wait for it later.
// It does so with the busy timeout off: SQLite's own wait backs off to 100 ms, so it would
// lose the lock to a busy peer again and again, and it ignores the context.
func (sqlite) begin(ctx context.Context, conn *sql.Conn, limits txLimits) (*sql.Tx, func(), error) {
	quick := context.WithoutCancel(ctx)
	var timeout int
	if _, err := first(quick, conn, "PRAGMA busy_timeout", nil, &timeout); err != nil {
		return nil, func() {}, err
	}
	setTimeout := func(q querier, ms int) error {
		_, err := q.ExecContext(quick, "PRAGMA busy_timeout = "+strconv.Itoa(ms))
		return err
	}
	restore := func() {
		if setTimeout(conn, timeout) != nil {
			discard(conn)
		}
	}
	if err := setTimeout(conn, 0); err != nil {
		return nil, restore, err
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return nil, restore, err
	}
	if limits.side != "" {
		_, err = tx.ExecContext(quick, "DELETE FROM "+limits.side+" WHERE 0")
	}
	if err == nil {
		err = setTimeout(tx, timeout) // outside WAL mode the commit waits for readers
	}
	if err != nil {
		_ = tx.Rollback() // the first error is the one to tell
		return nil, restore, err
	}
	return tx, func() {}, nil
}

// exact hides the declared type, from which drivers would parse text into a time.
func (sqlite) exact(c *column, ref string) string {
	if c.kind == kindDynamic {
		return ref
	}
	return "+" + ref
}

func (sqlite) typed(_ *column, placeholder string) string { return placeholder }

func (sqlite) in(a *args, refs []string, keys []key) string {
	if ranges := a.ranges(refs, keys, a.between); ranges != "" {
		return ranges
	}
	if len(refs) == 1 {
		return refs[0] + " IN (" + a.keyList(keys, "", "") + ")"
	}
	// Without the SELECT around VALUES, SQLite scans the table.
	return "(" + list(refs) + ") IN (SELECT * FROM (VALUES " + a.keyList(keys, "(", ")") + "))"
}

func (sqlite) insertEntries(a *args, into insertion) string {
	insert := "INSERT OR IGNORE INTO " + a.side + " (" + into.columns() + ") SELECT "
	// Copying the keys is quicker than parsing a list of them.
	if len(into.extras) == 0 {
		if ranges := a.ranges(a.keyRefs, keysOf(into.rows), a.between); ranges != "" {
			return insert + a.keyRefs[0] + ", " + into.shared(a, a.syntax.now) + " FROM " + a.table + " WHERE " + ranges
		}
	}
	return insert + "*, " + into.shared(a, a.syntax.now) + " FROM (VALUES " + into.tuples(a, "") + ")"
}
