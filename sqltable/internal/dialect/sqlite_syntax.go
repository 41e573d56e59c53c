package dialect

import (
	"context"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

var sqliteSyntax = &Syntax{
	Flavor:    sqltext.SQLite,
	Now:       "(SELECT CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER))",
	UTCLayout: "2006-01-02 15:04:05",
	Position:  "instr",
	MaxKeys:   2000,

	PartialIndexes: true,
	IndexEndsInKey: true,
	ReadsItsTarget: true,
	NameMayBeText:  true,
	OnlySchema:     "main",
	NotInLooksUp:   true,
	LooseTypes:     true,

	Exact:         sqliteExact,
	Zoneless:      asItIs,
	Verbatim:      unchanged,
	Through:       withoutHint,
	SideDDL:       sqliteSideDDL,
	InsertEntries: sqliteInsertEntries,
	InsertRows:    insertSelect(sqliteValuesTable),
	AddColumns:    sqliteAddColumns,
	LockAndCount:  countInPlace,
	UpdateAll:     updateInTurn,

	quote:   doubleQuote,
	typed:   asItIs,
	in:      sqliteIn,
	compare: compareRows,
}

// sqliteKind reads what a declared type promises. Any column may hold any value all the same.
func sqliteKind(declared string) Kind {
	switch kind := kindOfType(declared); kind {
	case JSON, Decimal, Bool, Date, Time:
		return kind
	default:
		return Dynamic
	}
}

// sqliteExact hides the declared type, from which drivers would parse text into a time.
func sqliteExact(c *Column, ref string) string {
	if c.Kind == Dynamic {
		return ref
	}
	return "+" + ref
}

func sqliteSideDDL(side SideSpec) []string {
	options := " WITHOUT ROWID"
	if side.IntegerKey {
		options = ""
	}
	index := func(suffix string) string {
		return "IF NOT EXISTS " + doubleQuote.name(side.Name+suffix) + " ON " + side.Quoted
	}
	ddl := []string{
		"CREATE TABLE IF NOT EXISTS " + side.Quoted + " ( -- " + side.Comment + "\n" + side.Body + "\n)" + options,
		"CREATE INDEX " + index("_due") + " (state, due_ms)",
	}
	if side.Grouped {
		ddl = append(ddl, "CREATE UNIQUE INDEX "+index("_group")+" (claimed_group)")
	}
	return ddl
}

func sqliteIn(s *Statement, refs []string, keys []key.Key) string {
	if runs := inRuns(s, refs, keys, between); runs != "" {
		return runs
	}
	if len(refs) == 1 {
		return refs[0] + " IN (" + keyList(s, keys, "", "") + ")"
	}
	// Without the SELECT around VALUES, SQLite scans the table.
	return "(" + lists.Commas(refs) + ") IN (SELECT * FROM (VALUES " + keyList(s, keys, "(", ")") + "))"
}

func sqliteInsertEntries(ctx context.Context, q client.Querier, s *Statement, entries NewEntries) (int, error) {
	insert := "INSERT OR IGNORE INTO " + entries.Side + " (" + entries.Columns + ") SELECT "
	shared := entries.Shared(s.syntax.Now)
	// Copying the keys from the user's table is quicker than parsing a list of them.
	if len(entries.Own) == 0 {
		if runs := inRuns(s, entries.KeyRefs, entries.Keys, between); runs != "" {
			return s.Exec(ctx, q, insert+entries.KeyRefs[0]+", "+shared+" FROM "+entries.Table+" WHERE "+runs)
		}
	}
	return s.Exec(ctx, q, insert+"*, "+shared+" FROM (VALUES "+entryTuples(s, entries, "")+")")
}

func sqliteAddColumns(table string, columns []string) []string {
	return lists.Map(columns, func(column string) string { return "ALTER TABLE " + table + " ADD COLUMN " + column })
}

func sqliteValuesTable(_ *Statement, rows int, columns []NewColumn) string {
	return "(" + valuesList(rows, "", columns, func(b []byte, text string) []byte {
		return append(append(append(b, '\''), strings.ReplaceAll(text, "'", "''")...), '\'')
	}) + ")"
}
