package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// Advise lists what would make the task faster or safer.
func Advise(ctx context.Context, q client.Querier, s *Schema) []dialect.Advice {
	return slices.Concat(adviseIndexes(s), adviseNullKeys(ctx, q, s), adviseTimeFormats(ctx, q, s), adviseAccount(s),
		adviseRollbacks(ctx, q, s), adviseTrigger(ctx, q, s), s.Dialect.Catalog.Advise(ctx, q, s.Relation))
}

func adviseIndexes(s *Schema) (advice []dialect.Advice) {
	add := func(text, suffix string, columns []*dialect.Column) {
		ix := indexOfPending(s, suffix, columns)
		advice = append(advice, dialect.Advice{Kind: dialect.AboutIndex, Text: text, Fix: []string{ix.String()}, Repeatable: s.Dialect.Setup.CreateIndex(s.Relation, ix)})
	}
	order := orderColumns(s)
	ledBy := func(first *dialect.Column) []*dialect.Column {
		return append([]*dialect.Column{first}, lists.Filter(order, func(c *dialect.Column) bool { return c != first })...)
	}

	served := slices.ContainsFunc(s.Relation.Indexes, func(ix *dialect.Index) bool { return servesCondition(s, ix) })
	if s.Condition != nil && !served {
		add("no index serves the condition, so each sweep reads the whole table", "pending", order)
	}
	if s.Group != nil && !s.Indexed(s.Group) {
		add("no index starts with "+s.Group.Name+", so each claim reads the backlog", "group", ledBy(s.Group))
	}
	if s.Partition != nil && s.Group == nil && !s.Indexed(s.Partition) {
		add("no index starts with "+s.Partition.Name+", so one partition's long backlog delays the new rows of the others", "partition", ledBy(s.Partition))
	}
	return advice
}

// indexOfPending returns an index of the pending rows by these columns.
func indexOfPending(s *Schema, suffix string, columns []*dialect.Column) dialect.NewIndex {
	where := ""
	// A partial index holds only the backlog, but its condition may call no function and hold no subquery.
	if s.Syntax.PartialIndexes && s.Condition.isPlain(s.Relation) {
		where = " WHERE " + s.Condition.String()
	} else {
		tested := lists.Filter(s.Relation.Columns, func(c *dialect.Column) bool { return s.Condition.Mentions(c) && !slices.Contains(columns, c) })
		// An index narrows a search no further than its first column that is tested for a range.
		exact := lists.Filter(tested, func(c *dialect.Column) bool { return !s.Condition.testsRangeOf(c) })
		columns = slices.Concat(exact, lists.Filter(tested, s.Condition.testsRangeOf), columns)
	}
	name := dialect.ShortName(strings.Join(slices.Compact([]string{s.Relation.Name, safeName(s.Task), suffix}), "_"))
	var parts []string
	for _, c := range columns {
		if part := s.Dialect.Setup.IndexPart(c); part != "" {
			parts = append(parts, part+direction(s.Sort, c))
		}
	}
	return dialect.NewIndex{Name: name, Quoted: s.Syntax.Quote(name), On: fmt.Sprintf("ON %s (%s)%s", s.Table.Name, lists.Commas(parts), where)}
}

// servesCondition reports whether an index starts with a column of the condition, or has one in its own condition.
// An index by partition does not count, since the oldest rows of all partitions are read as well.
func servesCondition(s *Schema, ix *dialect.Index) bool {
	if p := s.Partition; p != nil && p != orderColumns(s)[0] && !s.Condition.Mentions(p) && s.startsWith(ix, p) {
		return false
	}
	partial, _ := sqltext.Scan(ix.Condition, s.Syntax.Flavor) // the database has parsed it
	return slices.ContainsFunc(s.Relation.Columns, func(c *dialect.Column) bool {
		return s.Condition.Mentions(c) && (ix.Columns[0] == c.Name || fragmentOf(partial).Mentions(c))
	})
}

func adviseNullKeys(ctx context.Context, q client.Querier, s *Schema) (advice []dialect.Advice) {
	for _, c := range s.Key {
		if !c.Nullable {
			continue
		}
		query := "SELECT 1 FROM " + s.Table.Name + " WHERE " + s.Ref(c) + " IS NULL AND " + s.StillPending + " LIMIT 1"
		if found, _ := client.First(ctx, q, query, nil, new(int)); found {
			text := fmt.Sprintf("pending rows whose key column %s is NULL are never delivered; give them a value", c.Name)
			advice = append(advice, dialect.Advice{Kind: dialect.AboutNullKey, Text: text})
		}
	}
	return advice
}

// adviseAccount tells what the account's rights keep from the task.
func adviseAccount(s *Schema) (advice []dialect.Advice) {
	if s.Relation.RowSecurity != nil {
		text := "row security applies to this account on " + s.Table.Name + ", so rows that its policies hide are never delivered"
		advice = append(advice, dialect.Advice{Kind: dialect.AboutRowSecurity, Text: text})
	}
	if s.Side.Exists && !s.Side.Extended && !s.Side.Alterable {
		text := "this account may not add columns to " + s.Side.Name + ", so a migration may renew delivery ids or revive dead rows, " +
			"and a row that is inserted after a TRUNCATE may get an old id"
		advice = append(advice, dialect.Advice{Kind: dialect.AboutSideTable, Text: text, Fix: s.Side.AddColumns})
	}
	return advice
}
