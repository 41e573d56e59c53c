package propose

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/sqltable"
)

const (
	// queryTimeout bounds each query on the table's rows.
	queryTimeout = 3 * time.Second
	// catalogueTimeout is longer, since init cannot do without the answers.
	catalogueTimeout = time.Minute
	// sampleRows are read from each end of the table.
	sampleRows = 5000
	// sampleValues are kept of each column.
	sampleValues = 50
)

// A reader runs queries that change nothing and end soon.
type reader struct {
	db       *sql.DB
	kind     database.Kind
	zone     *time.Location // of DATETIME values, if the URL names one
	patience time.Duration
}

// each calls f with the values of each row of a SELECT, which f must not keep.
// The server is told of the time limit too, since it would work on after we had gone.
func (r *reader) each(ctx context.Context, query string, args []any, f func([]sql.NullString)) error {
	limit, wait := r.patience.Milliseconds(), r.patience
	if r.kind != database.SQLite {
		wait += 10 * time.Second // for a server that is far away, or has gone
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	tx, err := r.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if r.kind == database.Postgres {
		if _, err := tx.ExecContext(ctx, fmt.Sprint("SET LOCAL statement_timeout = ", limit)); err != nil {
			return err
		}
	} else if rest, ok := strings.CutPrefix(query, "SELECT"); ok && r.kind == database.MySQL {
		// MariaDB reads the first comment, and MySQL the second.
		query = fmt.Sprintf("/*M! SET STATEMENT max_statement_time = %g FOR */ SELECT /*+ MAX_EXECUTION_TIME(%d) */%s", r.patience.Seconds(), limit, rest)
	}
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	row, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range row {
		targets[i] = &row[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		f(row)
	}
	return rows.Err()
}

// texts returns the last value of each row.
func (r *reader) texts(ctx context.Context, query string, args ...any) (texts []string, err error) {
	err = r.each(ctx, query, args, func(row []sql.NullString) { texts = append(texts, row[len(row)-1].String) })
	return texts, err
}

// table describes the table of that name, and samples its rows.
func (r *reader) table(ctx context.Context, name string) (table, error) {
	d, err := sqltable.Describe(ctx, r.db, "", name)
	if err != nil {
		return table{}, err
	}
	t := table{dialect: dialect{r.kind}, name: name}
	if t.from = t.delimit(d.Name); d.Schema != "" {
		t.from = t.delimit(d.Schema) + "." + t.from
	}
	if len(d.UniqueKeys) > 0 {
		t.key = d.UniqueKeys[0]
	}
	for _, c := range d.Columns {
		col := column{name: c.Name, sqlType: c.Type, nullable: c.Nullable}
		if !strings.HasPrefix(strings.ToUpper(c.Default)+":", "NULL:") {
			col.initial = unquote(c.Default)
		}
		if strings.HasPrefix(c.Type, "enum(") {
			for _, value := range quotedText.FindAllString(c.Type, -1) {
				col.allowed = append(col.allowed, unquote(value))
			}
		}
		t.columns = append(t.columns, col)
	}
	catalogue := &reader{db: r.db, kind: r.kind, zone: r.zone, patience: catalogueTimeout}
	readCatalogue := map[database.Kind]func(context.Context, *table, string) ([]string, error){
		database.SQLite: catalogue.sqliteCatalogue, database.Postgres: catalogue.postgresCatalogue, database.MySQL: catalogue.mysqlCatalogue,
	}[r.kind]
	definitions, err := readCatalogue(ctx, &t, d.Name)
	if err != nil {
		return table{}, fmt.Errorf("cannot read the indexes and constraints of %s: %w", name, err)
	}
	for _, check := range t.checksIn(strings.Join(definitions, "\n")) {
		for _, m := range t.terms(check) {
			if m.isAmong() {
				t.column(m.column).allowed = m.values
			}
		}
	}
	t.unread = r.sample(ctx, &t)
	return t, nil
}

// sqliteCatalogue, like the two that follow, fills in what Describe does not
// tell, and returns definitions that hold the table's check constraints.
func (r *reader) sqliteCatalogue(ctx context.Context, t *table, name string) (definitions []string, err error) {
	definitions, err = r.texts(ctx, "SELECT sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND type IN ('table', 'index') ORDER BY name", name)
	for _, definition := range definitions {
		if predicate := t.predicateIn(definition); predicate != "" {
			t.predicates = append(t.predicates, predicate)
		}
	}
	return definitions, err
}

func (r *reader) postgresCatalogue(ctx context.Context, t *table, _ string) (definitions []string, err error) {
	err = r.each(ctx, `
		SELECT 'index', '', pg_get_expr(indpred, indrelid, true), indexrelid::bigint FROM pg_index WHERE indrelid = $1::text::regclass AND indpred IS NOT NULL
		UNION ALL SELECT 'check', '', pg_get_constraintdef(oid, true), 0 FROM pg_constraint WHERE conrelid = $1::text::regclass AND contype = 'c'
		UNION ALL SELECT 'enum', attname::text, enumlabel::text, enumsortorder::bigint
			FROM pg_attribute JOIN pg_enum ON enumtypid = atttypid WHERE attrelid = $1::text::regclass AND NOT attisdropped
		UNION ALL SELECT 'zone', '', '', 0 WHERE EXTRACT(TIMEZONE FROM CURRENT_TIMESTAMP) <> 0
		ORDER BY 4`, []any{t.from}, func(row []sql.NullString) {
		switch text := row[2].String; row[0].String {
		case "index":
			t.predicates = append(t.predicates, text)
		case "check":
			definitions = append(definitions, text)
		case "enum":
			c := t.column(row[1].String)
			c.allowed = append(c.allowed, text)
		case "zone":
			t.offUTC = true
		}
	})
	return definitions, err
}

func (r *reader) mysqlCatalogue(ctx context.Context, t *table, _ string) (definitions []string, err error) {
	offsets, err := r.texts(ctx, "SELECT TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW())")
	if err != nil {
		return nil, err
	}
	t.offUTC = offsets[0] != "0"
	if r.zone != nil {
		_, offset := time.Now().In(r.zone).Zone()
		t.offURLZone = offsets[0] != strconv.Itoa(offset)
	}
	// An account with grants on single columns may not see the definition, and does without.
	definitions, _ = r.texts(ctx, "SHOW CREATE TABLE "+t.from)
	return definitions, nil
}

// sample notes the values of the columns that may matter, in the table's newest and oldest rows.
func (r *reader) sample(ctx context.Context, t *table) error {
	var columns []*column
	var expressions []string
	for i, c := range t.columns {
		if !t.mayMatter(c) {
			continue
		}
		value := t.delimit(c.name)
		if c.sqlType == "bit(1)" {
			value += t.pick("", "", " + 0")
		}
		columns = append(columns, &t.columns[i])
		expressions = append(expressions, "SUBSTR(CAST("+value+" AS "+t.pick("text", "text", "char")+"), 1, 100)")
	}
	if columns == nil {
		return nil
	}
	rows := 0
	note := func(row []sql.NullString) {
		rows++
		for i, c := range columns {
			if row[i].Valid && len(c.seen) < sampleValues && !slices.Contains(c.seen, row[i].String) {
				c.seen = append(c.seen, row[i].String)
			}
		}
	}
	list := strings.Join(expressions, ", ")
	if err := r.each(ctx, t.newest(list, sampleRows), nil, note); err != nil || rows < sampleRows {
		return err
	}
	return r.each(ctx, fmt.Sprintf("SELECT %s FROM %s LIMIT %d", list, t.from, sampleRows), nil, note)
}

// sideSchema returns a Postgres schema that this account may create or use, unless side tables already lie elsewhere and would have to move.
func (r *reader) sideSchema(ctx context.Context) string {
	const name = "lastcall"
	const query = `SELECT 1 WHERE coalesce(
			(SELECT has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = $1),
			has_database_privilege(current_database(), 'CREATE'))
		AND NOT EXISTS (SELECT FROM pg_description d JOIN pg_class c ON c.oid = d.objoid JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE d.classoid = 'pg_class'::regclass AND d.description LIKE 'lastcall format=%' AND n.nspname <> $1)`
	if r.kind != database.Postgres {
		return ""
	}
	if found, _ := r.texts(ctx, query, name); len(found) == 0 { // the file works without one
		return ""
	}
	return name
}
