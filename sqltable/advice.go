package sqltable

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
)

// advice lists what would make the task faster or safer.
func (l *layout) advice(ctx context.Context, db *sql.DB) (advice []string) {
	createIndex := func(suffix string, columns []*column) string {
		tested, _ := partition(l.rel.columns, l.condition.mentions)
		where := ""
		// A partial index holds only the backlog, but its condition may call no function and hold no subquery.
		if l.syntax.name != MySQL && l.condition.isPlain(l.rel) {
			where = " WHERE " + l.condition.String()
		} else {
			columns = append(slices.DeleteFunc(tested, func(c *column) bool { return slices.Contains(columns, c) }), columns...)
		}
		name := slices.Compact([]string{l.rel.name, unsafeInName.ReplaceAllString(strings.ToLower(l.task), "_"), suffix})
		return fmt.Sprintf("CREATE INDEX %s ON %s (%s)%s", l.syntax.quote(strings.Join(name, "_")),
			l.table, list(mapped(namesOf(columns), l.syntax.quote)), where)
	}
	sort, _ := parseFragment(l.cfg.Sort, l.syntax.flavor)
	order, _ := partition(l.rel.columns, func(c *column) bool { return sort.mentions(c) && !slices.Contains(l.key, c) })
	order = append(order, l.key...)

	if l.condition != nil && !slices.ContainsFunc(l.rel.indexes, l.servesCondition) {
		advice = append(advice, "no index serves the condition, so each sweep reads the whole table; run: "+createIndex("pending", order))
	}
	if l.group != nil && !l.groupIndexed() {
		advice = append(advice, "no index starts with "+l.group.Name+", so each claim reads the backlog; run: "+
			createIndex("group", append([]*column{l.group}, order...)))
	}
	for _, c := range l.key {
		if !c.Nullable {
			continue
		}
		if found, _ := first(ctx, db, "SELECT 1 FROM "+l.table+" WHERE "+l.ref(c)+" IS NULL AND "+l.stillPending+" LIMIT 1", nil, new(int)); found {
			advice = append(advice, fmt.Sprintf("pending rows whose key column %s is NULL are never delivered; give them a value", c.Name))
		}
	}
	if l.syntax.name == SQLite {
		advice = append(advice, l.sqliteAdvice(ctx, db)...)
	}
	return advice
}

func (l *layout) sqliteAdvice(ctx context.Context, db *sql.DB) (advice []string) {
	var mode string
	if _, err := first(ctx, db, "PRAGMA journal_mode", nil, &mode); err == nil && mode != "wal" && mode != "memory" {
		advice = append(advice, "the database is not in WAL mode, so readers and the writer wait for each other; run: PRAGMA journal_mode = WAL")
	}
	if l.outgrewStatistics(ctx, db) {
		advice = append(advice, "SQLite's statistics date from when the table was small, so each batch may read all of it; run: ANALYZE "+l.table)
	}
	return advice
}

// outgrewStatistics reports whether SQLite takes a large table for one so small that a scan
// beats looking up a batch of keys. It never renews statistics by itself, and no hint overrides them for a rowid.
func (l *layout) outgrewStatistics(ctx context.Context, db *sql.DB) bool {
	// From this size on, even the largest batch is looked up by key.
	const neverScanned = 20_000
	// Each stat starts with the rows in its table or index. SQLite leaves out partial indexes too.
	var counted sql.NullInt64
	_, err := first(ctx, db, `SELECT max(CAST(stat AS INTEGER)) FROM sqlite_stat1 WHERE tbl = ? COLLATE NOCASE
		AND coalesce(idx, '') NOT IN (SELECT name FROM pragma_index_list(?) WHERE partial)`, []any{l.rel.name, l.rel.name}, &counted)
	if err != nil || !counted.Valid || counted.Int64 >= neverScanned { // there is no sqlite_stat1 before the first ANALYZE
		return false
	}
	grown, _ := first(ctx, db, "SELECT 1 FROM "+l.table+" LIMIT 1 OFFSET "+strconv.FormatInt(10*counted.Int64+1000, 10), nil, new(int))
	return grown
}

// isPlain reports whether a condition holds only the table's columns, constants and operators.
func (f fragment) isPlain(rel *relation) bool {
	keywords := []string{"and", "or", "not", "is", "null", "in", "true", "false", "between"}
	return f != nil && !slices.ContainsFunc(f, func(t sqltext.Token) bool {
		return t.Kind == sqltext.Word && rel.column(t.Text) == nil && !slices.Contains(keywords, strings.ToLower(t.Text))
	})
}

func (l *layout) servesCondition(ix *index) bool {
	partial, _ := sqltext.Scan(ix.condition, l.syntax.flavor)
	return slices.ContainsFunc(l.rel.columns, func(c *column) bool {
		return l.condition.mentions(c) && (ix.columns[0] == c.Name || fragment(partial).mentions(c))
	})
}

// groupIndexed reports whether an index leads to a group's rows: it starts with the group, perhaps after columns of the condition.
func (l *layout) groupIndexed() bool {
	return slices.ContainsFunc(l.rel.indexes, func(ix *index) bool {
		at := slices.Index(ix.columns, l.group.Name)
		return at >= 0 && !slices.ContainsFunc(ix.columns[:at], func(name string) bool {
			c := l.rel.column(name)
			return c == nil || !l.condition.mentions(c)
		})
	})
}
