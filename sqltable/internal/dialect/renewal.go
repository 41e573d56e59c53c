package dialect

import (
	"context"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// whereOf returns an update's condition, for a statement that names several tables.
func whereOf(u Update, s *Statement, prefix string) string {
	s.key = u.Key
	return u.Where(s, prefix)
}

// lockAndCount locks the rows of each update that nobody else has locked, and counts them, in one statement.
func lockAndCount(ctx context.Context, q client.Querier, s *Statement, updates []Update, count func(table, where string) string) ([]int, error) {
	counts, dest := make([]int, len(updates)), make([]any, len(updates))
	subqueries := make([]string, len(updates))
	for i, u := range updates {
		dest[i], subqueries[i] = &counts[i], count(u.Table, whereOf(u, s, ""))
	}
	_, err := client.First(ctx, q, "SELECT "+lists.Commas(subqueries), s.args, dest...)
	return counts, err
}

func countInPlace(ctx context.Context, q client.Querier, s *Statement, updates []Update) ([]int, error) {
	return lockAndCount(ctx, q, s, updates, func(table, where string) string {
		return "(SELECT count(*) FROM " + s.syntax.Through(table, "PRIMARY") + " WHERE " + where + s.syntax.SkipLocked + ")"
	})
}

// countInSubquery is for Postgres, which takes no locking clause beside an aggregate.
func countInSubquery(ctx context.Context, q client.Querier, s *Statement, updates []Update) ([]int, error) {
	return lockAndCount(ctx, q, s, updates, func(table, where string) string {
		return "(SELECT count(*) FROM (SELECT 1 FROM " + table + " WHERE " + where + s.syntax.SkipLocked + ") locked)"
	})
}

func updateStatement(u Update, s *Statement) string {
	return "UPDATE " + u.Table + " SET due_ms = " + u.Due(s) + " WHERE " + whereOf(u, s, "")
}

// updateInTurn is for SQLite, where a statement costs no round trip.
func updateInTurn(ctx context.Context, q client.Querier, s *Statement, updates []Update) error {
	for _, u := range updates {
		s.args = nil
		if _, err := s.Exec(ctx, q, updateStatement(u, s)); err != nil {
			return err
		}
	}
	return nil
}

// updateInWith is for Postgres, where a WITH may hold updates.
func updateInWith(ctx context.Context, q client.Querier, s *Statement, updates []Update) error {
	parts := make([]string, len(updates))
	for i, u := range updates {
		parts[i] = "u" + strconv.Itoa(i) + " AS (" + updateStatement(u, s) + ")"
	}
	_, err := s.Exec(ctx, q, "WITH "+lists.Commas(parts)+" SELECT 1")
	return err
}

// updateInJoin is for MySQL, whose UPDATE may name several tables. Each joins its own row of a list of numbers, so that the rows add up and do not multiply.
func updateInJoin(ctx context.Context, q client.Querier, s *Statement, updates []Update) error {
	var numbers, joins, sets []string
	for i, u := range updates {
		n := strconv.Itoa(i)
		alias := "t" + n
		numbers = append(numbers, "SELECT "+n+" AS n")
		joins = append(joins, " LEFT JOIN "+s.syntax.Through(u.Table+" "+alias, "PRIMARY")+" ON turn.n = "+n+" AND "+whereOf(u, s, alias+"."))
		sets = append(sets, alias+".due_ms = "+u.Due(s)) // it binds nothing, so its place in the text does not matter
	}
	_, err := s.Exec(ctx, q, "UPDATE ("+strings.Join(numbers, " UNION ALL ")+") turn"+strings.Join(joins, "")+" SET "+lists.Commas(sets))
	return err
}
