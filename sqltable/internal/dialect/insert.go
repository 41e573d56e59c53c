package dialect

import (
	"context"
	"slices"
	"strconv"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// insertSelect sends once each value that all the rows share. from returns a table of the other columns.
func insertSelect(from func(s *Statement, rows int, own []NewColumn) string) func(context.Context, client.Querier, *Statement, NewRows) error {
	return func(ctx context.Context, q client.Querier, s *Statement, r NewRows) error {
		shared, own := lists.Split(r.Columns[1:], NewColumn.uniform)
		own = append(own, r.Columns[0]) // something must give the number of rows
		values := lists.Map(shared, func(c NewColumn) string {
			if c.Ints != nil {
				return s.Int(c.Ints[0])
			}
			return s.BindAs(textColumn, c.Texts[0])
		})
		selected := lists.Commas(slices.Concat([]string{s.syntax.Now}, values, []string{"*"}))
		_, err := s.Exec(ctx, q, r.insertInto(slices.Concat(shared, own))+"SELECT "+selected+" FROM "+from(s, r.count(), own))
		return err
	}
}

// valuesList writes the values out, which is quicker than binding thousands. Each row begins with prefix.
func valuesList(rows int, prefix string, columns []NewColumn, literal func([]byte, string) []byte) string {
	b := append(make([]byte, 0, 24*rows*len(columns)), "VALUES "...)
	for row := range rows {
		b = append(append(b, '('), prefix...)
		for _, c := range columns {
			if c.Ints != nil {
				b = strconv.AppendInt(b, c.Ints[row], 10)
			} else {
				b = literal(b, c.Texts[row])
			}
			b = append(b, ',')
		}
		b = append(b[:len(b)-1], "),"...)
	}
	return string(b[:len(b)-1])
}
