package dialect

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"

	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// mysqlKeyBytes is InnoDB's limit for an index.
const mysqlKeyBytes = 3072

var mysqlSyntax = &Syntax{
	Flavor:     sqltext.MySQL,
	HasEngines: true,
	Now:        "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)",
	UTCLayout:  "2006-01-02 15:04:05",
	Lock:       " FOR UPDATE",
	NoWait:     " FOR UPDATE NOWAIT",
	SkipLocked: " FOR UPDATE SKIP LOCKED",
	Position:   "instr",
	MaxKeys:    2000,
	// MySQL plans with 8 MiB by default. If the keys do not fit, it scans the table, forced index or not.
	MaxKeyBytes: 1000 * mysqlKeyBytes,

	IndexEndsInKey: true,
	CoercesKeys:    true,

	Exact:         mysqlExact,
	Zoneless:      mysqlZoneless,
	Verbatim:      mysqlVerbatim,
	Through:       mysqlThrough,
	SideDDL:       mysqlSideDDL,
	InsertEntries: mysqlInsertEntries,
	InsertRows:    mysqlInsertRows,
	AddColumns:    addColumnsAtOnce,
	Retype:        mysqlRetype,
	LockAndCount:  countInPlace,
	UpdateAll:     updateInJoin,

	quote:   backtick,
	typed:   mysqlTyped,
	in:      mysqlIn,
	compare: mysqlCompare,
}

func mysqlExact(c *Column, ref string) string {
	if c.Kind == Time || c.Kind == Date {
		return "CAST(" + ref + " AS CHAR)"
	}
	return ref
}

func mysqlZoneless(c *Column, ref string) string {
	if c.Zoned {
		return "UNIX_TIMESTAMP(" + ref + ")"
	}
	return ref
}

func mysqlVerbatim(text string) string { return "CAST(CONVERT(" + text + " USING utf8mb4) AS BINARY)" }

// mysqlThrough forces the index, because a scan, which MySQL prefers on a small table, would wait on rows that are not ours.
func mysqlThrough(table, index string) string {
	return table + " FORCE INDEX (" + index + ")"
}

// mysqlTyped matters for decimals, which as text would turn arithmetic into floating point.
func mysqlTyped(c *Column, placeholder string) string {
	if c.Kind == Decimal {
		return "CAST(" + placeholder + " AS " + strings.Fields(c.Type)[0] + ")"
	}
	return placeholder
}

func mysqlSideDDL(side SideSpec) []string {
	indexes := ",\n  KEY due (state, due_ms)"
	if side.Grouped {
		indexes += ",\n  UNIQUE KEY claimed_group (claimed_group)"
	}
	options := "ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COMMENT = '" + side.Comment + "'"
	return []string{"CREATE TABLE IF NOT EXISTS " + side.Quoted + " (\n" + side.Body + indexes + "\n) " + options}
}

func mysqlIn(s *Statement, refs []string, keys []key.Key) string {
	if runs := inRuns(s, refs, keys, mysqlInRun); runs != "" {
		return runs
	}
	const longestList = 999 // from 1,000 values on, MariaDB turns IN into a join
	switch {
	case len(keys) > longestList:
		return "(" + mysqlIn(s, refs, keys[:longestList]) + " OR " + mysqlIn(s, refs, keys[longestList:]) + ")"
	case len(refs) == 1:
		return refs[0] + " IN (" + keyList(s, keys, "", "") + ")"
	case len(keys) == 1: // MariaDB uses no index for a list of one row
		return mysqlEquals(s, refs, keys[0])
	case mysqlNeedsConversion(s.key, keys): // MariaDB compares a list of rows byte for byte, whatever their character sets
		return "(" + strings.Join(lists.Map(keys, func(k key.Key) string { return mysqlEquals(s, refs, k) }), " OR ") + ")"
	}
	return "(" + lists.Commas(refs) + ") IN (" + keyList(s, keys, "(", ")") + ")"
}

func mysqlEquals(s *Statement, refs []string, k key.Key) string {
	var terms []string
	for i, v := range k.Values() {
		terms = append(terms, refs[i]+" = "+keyValue(s, i, v))
	}
	return strings.Join(terms, " AND ")
}

// mysqlNeedsConversion reports whether any text in the keys may have other bytes in its column than on the connection.
func mysqlNeedsConversion(columns []*Column, keys []key.Key) bool {
	for i, c := range columns {
		if !c.Converted {
			continue
		}
		beyondASCII := func(k key.Key) bool {
			text, _ := k.Values()[i].(string)
			return strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
		}
		if wide := []string{"ucs2", "utf16", "utf16le", "utf32"}; slices.Contains(wide, c.Capacity.Charset) || slices.ContainsFunc(keys, beyondASCII) {
			return true
		}
	}
	return false
}

// mysqlInRun names a run's last row apart. A locking read of a range also waits for the row after it, so that row must be one of ours.
func mysqlInRun(s *Statement, ref string, r run) string {
	if r.from == r.to {
		return ref + " = " + s.Int(r.to)
	}
	return between(s, ref, run{r.from, r.to - 1}) + " OR " + ref + " = " + s.Int(r.to)
}

// mysqlCompare spells the comparison out column by column, because MariaDB uses no index for a comparison of rows.
func mysqlCompare(s *Statement, refs []string, op string, k key.Key) string {
	strict, values, last := op[:1], k.Values(), len(refs)-1
	var b strings.Builder
	for i, ref := range refs[:last] {
		b.WriteString("(" + ref + " " + strict + " " + keyValue(s, i, values[i]))
		b.WriteString(" OR " + ref + " = " + keyValue(s, i, values[i]) + " AND ")
	}
	b.WriteString(refs[last] + " " + op + " " + keyValue(s, last, values[last]))
	return b.String() + strings.Repeat(")", last)
}

func mysqlInsertEntries(ctx context.Context, q client.Querier, s *Statement, entries NewEntries) (int, error) {
	now, err := mysqlClock(ctx, q, s, len(entries.Keys))
	if err != nil {
		return 0, err
	}
	insert := "INSERT IGNORE INTO " + entries.Side + " (" + entries.Columns + ") VALUES "
	return s.Exec(ctx, q, insert+entryTuples(s, entries, ","+entries.Shared(now)))
}

func mysqlRetype(table, column string, c *Column) string {
	return "ALTER TABLE " + table + " MODIFY " + column + " " + c.Definition + " NOT NULL"
}

// mysqlInsertRows uses VALUES, because with SELECT the server may lock the table's counter for the whole statement.
func mysqlInsertRows(ctx context.Context, q client.Querier, s *Statement, r NewRows) error {
	now, err := mysqlClock(ctx, q, s, r.count())
	if err == nil {
		_, err = s.Exec(ctx, q, r.insertInto(r.Columns)+valuesList(r.count(), now+",", r.Columns, mysqlLiteral))
	}
	return err
}

// mysqlLiteral spells in hexadecimal whatever the SQL mode or the connection's character set could read otherwise.
func mysqlLiteral(b []byte, text string) []byte {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' }) {
		return append(hex.AppendEncode(append(b, "_utf8mb4 X'"...), []byte(text)), '\'')
	}
	return append(append(append(b, '\''), text...), '\'')
}

// mysqlClock returns the clock for a statement that writes so many rows.
// The server would work it out once per row, which for many rows costs more than asking for it.
func mysqlClock(ctx context.Context, q client.Querier, s *Statement, rows int) (string, error) {
	const manyRows = 50
	if rows <= manyRows {
		return s.syntax.Now, nil
	}
	var ms int64
	_, err := client.First(ctx, q, "SELECT "+s.syntax.Now, nil, &ms)
	return s.Int(ms), err
}
