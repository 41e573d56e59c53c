package dialect

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

var postgresSyntax = &Syntax{
	Flavor: sqltext.Postgres,
	// now() would be the start of the transaction. The SELECT has it worked out once per statement.
	Now:        "(SELECT (extract(epoch FROM statement_timestamp()) * 1000)::bigint)",
	UTCLayout:  "2006-01-02 15:04:05+00",
	Lock:       " FOR NO KEY UPDATE",
	NoWait:     " FOR NO KEY UPDATE NOWAIT",
	SkipLocked: " FOR NO KEY UPDATE SKIP LOCKED",
	WalkIndex:  "SET LOCAL enable_sort = off",
	Position:   "strpos",
	MaxKeys:    2000,

	PartialIndexes: true,
	ReadsItsTarget: true,
	ClockStops:     true,

	Exact:         postgresExact,
	Zoneless:      asItIs,
	Verbatim:      unchanged,
	Through:       withoutHint,
	TakeTurn:      postgresTakeTurn,
	SideDDL:       postgresSideDDL,
	InsertEntries: postgresInsertEntries,
	InsertRows:    insertSelect(postgresArrays),
	AddColumns:    addColumnsAtOnce,
	Retype:        postgresRetype,
	LockAndCount:  countInSubquery,
	UpdateAll:     updateInWith,

	quote:    doubleQuote,
	numbered: true,
	typed:    func(c *Column, placeholder string) string { return "CAST(" + placeholder + " AS " + c.Type + ")" },
	in:       postgresIn,
	compare:  compareRows,
}

func postgresExact(c *Column, ref string) string {
	switch {
	case c.OnlyIntegers:
		return ref
	case c.Zoned:
		return "((" + ref + " AT TIME ZONE 'UTC')::text || '+00')"
	}
	return "(" + ref + "::text || '')" // the || keeps ORDER BY from taking this for the column
}

// postgresSideDDL has no IF NOT EXISTS: of several first starts one commits, and the others fail and look again.
func postgresSideDDL(side SideSpec) []string {
	ddl := []string{
		"CREATE TABLE " + side.Quoted + " (\n" + side.Body + "\n)",
		"COMMENT ON TABLE " + side.Quoted + " IS '" + side.Comment + "'",
		"CREATE INDEX ON " + side.Quoted + " (state, due_ms)",
	}
	if side.Grouped {
		ddl = append(ddl, "CREATE UNIQUE INDEX ON "+side.Quoted+" (claimed_group)")
	}
	return ddl
}

func postgresIn(s *Statement, refs []string, keys []key.Key) string {
	if runs := inRuns(s, refs, keys, between); runs != "" {
		return runs
	}
	arrays := keyArrays(s, keys)
	if len(refs) == 1 {
		return refs[0] + " = ANY(" + arrays[0] + ")"
	}
	return "(" + lists.Commas(refs) + ") IN (SELECT * FROM unnest(" + lists.Commas(arrays) + "))"
}

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// keyArrays binds one array per key column, as text, which every driver can send.
func keyArrays(s *Statement, keys []key.Key) []string {
	elements := make([][]byte, len(s.key)) // each element comes after a comma
	for _, k := range keys {
		if n, ok := k.Int(); ok {
			elements[0] = strconv.AppendInt(append(elements[0], ','), n, 10)
			continue
		}
		for i, v := range k.Values() {
			elements[i] = append(elements[i], `,"`...)
			elements[i] = append(elements[i], arrayEscaper.Replace(fmt.Sprint(v))...)
			elements[i] = append(elements[i], '"')
		}
	}
	arrays := make([]string, len(elements))
	for i, text := range elements {
		arrays[i] = bindArray(s, text, s.key[i].Type)
	}
	return arrays
}

// bindArray binds elements, each of which comes after a comma.
func bindArray(s *Statement, elements []byte, elementType string) string {
	return s.Bind("{"+string(elements[1:])+"}") + "::" + elementType + "[]"
}

func postgresInsertEntries(ctx context.Context, q client.Querier, s *Statement, entries NewEntries) (int, error) {
	shared := entries.Shared(s.syntax.Now)
	arrays := keyArrays(s, entries.Keys)
	for _, column := range entries.Own {
		elements := make([]byte, 0, len(",-9223372036854775808")*len(column))
		for _, n := range column {
			elements = strconv.AppendInt(append(elements, ','), n, 10)
		}
		arrays = append(arrays, bindArray(s, elements, "bigint"))
	}
	insert := "INSERT INTO " + entries.Side + " (" + entries.Columns + ")"
	insert += " SELECT *, " + shared + " FROM unnest(" + lists.Commas(arrays) + ")"
	if !entries.Unopposed {
		insert += " ON CONFLICT DO NOTHING" // which doubles the cost of each row
	}
	return s.Exec(ctx, q, insert)
}

func postgresRetype(table, column string, c *Column) string {
	return "ALTER TABLE " + table + " ALTER COLUMN " + column + " TYPE " + c.Definition + " USING " + column + "::" + c.Type
}

func postgresArrays(s *Statement, _ int, columns []NewColumn) string {
	arrays := lists.Map(columns, func(c NewColumn) string {
		var elements []byte // each comes after a comma
		for _, n := range c.Ints {
			elements = strconv.AppendInt(append(elements, ','), n, 10)
		}
		for _, text := range c.Texts {
			elements = append(append(append(elements, `,"`...), arrayEscaper.Replace(text)...), '"')
		}
		if c.Ints != nil {
			return bindArray(s, elements, "bigint")
		}
		return bindArray(s, elements, "text")
	})
	return "unnest(" + lists.Commas(arrays) + ")"
}
