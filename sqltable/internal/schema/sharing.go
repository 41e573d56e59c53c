package schema

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// BatchCaveat says why the handlers' statements might act differently if rows shared a transaction, or returns "".
// There, all the rows are read first and marked last, deferred checks wait for the last, and the clock may stand still.
// So only plain writes to other plain tables pass, and whatever is not understood does not.
func BatchCaveat(ctx context.Context, q client.Querier, s *Schema) string {
	statements := slices.Concat(s.Statements...)
	if len(statements) == 0 {
		return ""
	}
	if s.Condition.HasSubquery() || s.Done.HasSubquery() {
		return "the condition or the mark has a subquery"
	}
	if name := firstCall(s.Done.withoutBlanks()); name != "" {
		return "the mark calls " + name
	}
	for _, name := range slices.Sorted(maps.Keys(s.ParamColumns)) {
		if s.ParamColumns[name].Column == nil {
			return ":" + name + " is an expression"
		}
	}
	for i, statement := range statements {
		if caveat := statementCaveat(ctx, q, s, statement.withoutBlanks()); caveat != "" {
			return fmt.Sprintf("statement %d %s", i+1, caveat)
		}
	}
	if caveat := tableCaveat(ctx, q, s, s.Relation); caveat != "" {
		return s.Table.Name + " " + caveat
	}
	return ""
}

func statementCaveat(ctx context.Context, q client.Querier, s *Schema, f Fragment) string {
	written := writtenTables(f)
	readsTables := f.HasSubquery() || f.index("FROM", "TABLE") < len(f)
	if !f.startsWith("INSERT", "UPDATE") || len(written) != 1 || readsTables {
		return "is no INSERT or UPDATE of one table alone"
	}
	inserts := f.startsWith("INSERT")
	if inserts {
		f = f[f.index("VALUES", "VALUE", "SET"):] // its list of columns reads like a call
	}
	if name := firstCall(f); name != "" {
		return "calls " + name
	}
	rel, err := Lookup(ctx, q, s.Dialect, written[0])
	if err != nil {
		return "writes to " + written[0] + ", which could not be looked up"
	}
	name := s.Syntax.Qualify(rel.Schema, rel.Name)
	if name == s.Table.Name {
		return "writes to the task's own table"
	}
	if caveat := tableCaveat(ctx, q, s, rel); caveat != "" {
		return "writes to " + name + ", which " + caveat
	}
	for _, c := range rel.Columns {
		tokens, _ := sqltext.Scan(c.Default, s.Syntax.Flavor) // the database has parsed it
		if call := firstCall(fragmentOf(tokens)); inserts && s.Syntax.ClockStops && call != "" {
			return "inserts into " + name + ", whose column " + c.Label + " has a default that calls " + call
		}
	}
	return ""
}

func tableCaveat(ctx context.Context, q client.Querier, s *Schema, rel *dialect.Relation) string {
	effect, err := s.Dialect.Observer.SideEffect(ctx, q, rel)
	switch {
	case err != nil:
		return "could not be looked up"
	case rel.ToTransact != "":
		return "has no transactions"
	case rel.Unfit != "":
		return "is no plain table"
	case rel.RowSecurity != nil:
		return "has row security"
	case effect != "":
		return "has " + effect
	}
	return ""
}

// harmlessBeforeBracket are the keywords that a bracket may follow, and common functions that know nothing of transactions.
var harmlessBeforeBracket = strings.Fields(`values value set where and or not in case when then else between conflict
	cast coalesce nullif greatest least abs round lower upper concat numeric decimal varchar nextval gen_random_uuid`)

// firstCall returns the name of the first function that f calls and that is not known to be harmless, or "". f has no blanks before brackets.
func firstCall(f Fragment) string {
	for i, p := range f {
		word := strings.ToLower(p.Text)
		isClock := slices.Contains([]string{"current_timestamp", "current_time", "current_date", "localtime", "localtimestamp"}, word)
		isCall := (p.Kind == sqltext.Word || p.Kind == sqltext.Quoted) && f[i+1:].startsWith("(")
		if isClock || isCall && !slices.Contains(harmlessBeforeBracket, word) {
			return p.Text
		}
	}
	return ""
}
