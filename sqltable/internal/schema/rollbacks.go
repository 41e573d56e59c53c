package schema

import (
	"context"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// adviseRollbacks names the tables without transactions that the handlers' statements write to.
func adviseRollbacks(ctx context.Context, q client.Querier, s *Schema) (advice []dialect.Advice) {
	if !s.Syntax.HasEngines {
		return nil
	}
	var names []string
	for _, statement := range slices.Concat(s.Statements...) {
		names = append(names, writtenTables(statement)...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if rel, _ := Lookup(ctx, q, s.Dialect, name); rel != nil && rel.ToTransact != "" { // advice can be done without
			text := "the statements write to " + s.Syntax.Qualify(rel.Schema, rel.Name) + ", which has no transactions, " +
				"so a row that fails after that write is dead at once, and a kill repeats the write"
			advice = append(advice, dialect.Advice{Kind: dialect.AboutNoRollback, Text: text, Fix: []string{rel.ToTransact}})
		}
	}
	return advice
}

// writtenTables returns the names, as written, of the tables that one of MySQL's statements may change.
// Where it changes a join, that is all the tables of the join.
func writtenTables(statement Fragment) (names []string) {
	f := statement.withoutBlanks()
	f = f[f.index("INSERT", "REPLACE", "UPDATE", "DELETE", "SELECT"):]
	if len(f) == 0 || f.startsWith("SELECT") {
		return nil
	}
	f = f[1:]
	f = f[:f.index("SET", "WHERE", "VALUES", "VALUE", "SELECT", "WITH", "ORDER", "RETURNING")]
	for len(f) > 0 {
		for f.startsWith("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO", "FROM") {
			f = f[1:]
		}
		if len(f) >= 3 && f[1].Text == "." {
			names = append(names, f[:3].String())
		} else if len(f) > 0 {
			names = append(names, f[0].Text)
		}
		f = f[min(f.index(",", "JOIN", "STRAIGHT_JOIN", "FROM", "USING")+1, len(f)):]
	}
	return names
}

func (f Fragment) startsWith(words ...string) bool {
	return len(f) > 0 && slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(f[0].Text, word) })
}
