package dialect

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable/internal/client"
)

type sqliteCatalog struct{}

// sqliteComment finds a side table's comment in its CREATE TABLE, which is the only place where SQLite keeps one.
var sqliteComment = regexp.MustCompile(`-- (lastcall \S+)`)

func commentIn(definition string) string {
	if m := sqliteComment.FindStringSubmatch(definition); m != nil {
		return m[1]
	}
	return ""
}

func (c sqliteCatalog) Describe(ctx context.Context, q client.Querier, schema, name string) (*Relation, error) {
	if schema != "" && !strings.EqualFold(schema, sqliteSyntax.OnlySchema) {
		return nil, nil
	}
	rel := new(Relation)
	var kind, definition string
	const query = "SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE"
	found, err := client.First(ctx, q, query, []any{name}, &rel.Name, &kind, &definition)
	if !found || err != nil {
		return nil, err
	}
	if kind == "view" {
		rel.Unfit = "it is a view; name the table beneath it"
	}
	rel.Comment = commentIn(definition)
	tokens, _ := sqltext.Scan(definition, sqltext.SQLite) // SQLite has parsed it
	rel.ReusesKeys = !slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return strings.EqualFold(t.Text, "AUTOINCREMENT") })

	primary, err := c.readColumns(ctx, q, rel)
	if err != nil {
		return nil, err
	}
	if err := c.readIndexes(ctx, q, rel); err != nil {
		return nil, err
	}
	// A primary key that has no index of its own is the rowid.
	if len(primary) == 1 && rel.PrimaryKey() == nil {
		primary[0].OnlyIntegers, primary[0].Nullable = true, false
		rel.addIndexColumn(Index{Unique: true, Primary: true}, primary[0].Name)
	}
	return rel, nil
}

// readColumns returns those of the primary key.
func (sqliteCatalog) readColumns(ctx context.Context, q client.Querier, rel *Relation) (primary []*Column, err error) {
	const query = `SELECT name, type, NOT "notnull", coalesce(dflt_value, ''), pk FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid`
	var read Column
	var placeInKey int
	dest := []any{&read.Name, &read.Type, &read.Nullable, &read.Default, &placeInKey}
	err = client.Each(ctx, q, query, []any{rel.Name}, dest, func() error {
		c := new(read)
		c.Label, c.Kind, c.Form = c.Name, sqliteKind(c.Type), sqliteForm(c.Type)
		c.Counts = strings.Contains(strings.ToUpper(c.Type), "INT")
		if !strings.EqualFold(c.Type, "ANY") {
			c.Definition = c.Type
		}
		if !c.Counts && (c.Kind == Dynamic || c.Kind == JSON) {
			c.SizeFormat = "octet_length(%s)"
		}
		rel.Columns = append(rel.Columns, c)
		if placeInKey > 0 {
			primary = append(primary, c)
		}
		return nil
	})
	return primary, err
}

func (sqliteCatalog) readIndexes(ctx context.Context, q client.Querier, rel *Relation) error {
	const query = `SELECT l.name, l."unique", l.origin = 'pk',
			CASE WHEN l.partial THEN (SELECT sql FROM sqlite_master WHERE name = l.name) ELSE '' END, coalesce(x.name, ''), x.coll
		FROM pragma_index_list(?) l, pragma_index_xinfo(l.name) x WHERE x.key ORDER BY l.name, x.seqno`
	var ix Index
	var name, collation string
	dest := []any{&ix.Name, &ix.Unique, &ix.Primary, &ix.Condition, &name, &collation}
	return client.Each(ctx, q, query, []any{rel.Name}, dest, func() error {
		rel.addIndexColumn(ix, name)
		// Only an index tells a column's collation.
		c := rel.Column(name)
		if c != nil && ix.Unique && !strings.EqualFold(collation, "BINARY") && c.Definition == c.Type {
			c.Definition += " COLLATE " + doubleQuote.name(collation)
		}
		return nil
	})
}

func (sqliteCatalog) Comments(ctx context.Context, q client.Querier, _ string) (map[string]string, error) {
	comments, err := readPairs(ctx, q, "SELECT name, sql FROM sqlite_master WHERE type = 'table'")
	for name, definition := range comments {
		comments[name] = commentIn(definition)
	}
	return comments, err
}

func (sqliteCatalog) Grant(context.Context, client.Querier, Privileges, string) string {
	return "make the database file and its folder writable"
}

func (c sqliteCatalog) Advise(ctx context.Context, q client.Querier, table *Relation) (advice []Advice) {
	var mode string
	if _, err := client.First(ctx, q, "PRAGMA journal_mode", nil, &mode); err == nil && mode != "wal" && mode != "memory" {
		const text = "the database is not in WAL mode, so readers and the writer wait for each other"
		advice = append(advice, Advice{Kind: AboutJournalMode, Text: text, Fix: []string{"PRAGMA journal_mode = WAL"}})
	}
	if c.outgrewStatistics(ctx, q, table.Name) {
		const text = "SQLite's statistics date from when the table was small, so each batch may read all of it"
		advice = append(advice, Advice{Kind: AboutStatistics, Text: text, Fix: []string{"ANALYZE " + doubleQuote.name(table.Name)}})
	}
	return advice
}

// outgrewStatistics reports whether SQLite takes a large table for one so small that a scan
// beats looking up a batch of keys. It never renews statistics by itself, and no hint overrides them for a rowid.
func (sqliteCatalog) outgrewStatistics(ctx context.Context, q client.Querier, table string) bool {
	// From this size on, even the largest batch is looked up by key.
	const neverScanned = 20_000
	// Each stat starts with the rows in its table or index. SQLite leaves out partial indexes too.
	const query = `SELECT max(CAST(stat AS INTEGER)) FROM sqlite_stat1 WHERE tbl = ? COLLATE NOCASE
		AND coalesce(idx, '') NOT IN (SELECT name FROM pragma_index_list(?) WHERE partial)`
	var counted sql.NullInt64
	_, err := client.First(ctx, q, query, []any{table, table}, &counted)
	if err != nil || !counted.Valid || counted.Int64 >= neverScanned { // there is no sqlite_stat1 before the first ANALYZE
		return false
	}
	farRow := strconv.FormatInt(10*counted.Int64+1000, 10)
	grown, _ := client.First(ctx, q, "SELECT 1 FROM "+doubleQuote.name(table)+" LIMIT 1 OFFSET "+farRow, nil, new(int))
	return grown
}
