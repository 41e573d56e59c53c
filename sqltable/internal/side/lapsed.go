package side

import (
	"context"
	"strconv"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// LapsedTokens returns the tokens, other than those given, of the leases that had lapsed by that time.
func (w *Writer) LapsedTokens(ctx context.Context, q client.Querier, lapsedBy int64, except []int64) (tokens []int64, err error) {
	st := w.schema.Statement()
	query := "SELECT DISTINCT token" + fromLapsed(w.schema, st, lapsedBy) + notTokens(except)
	var token int64
	err = client.Each(ctx, q, query, st.Args(), []any{&token}, func() error {
		tokens = append(tokens, token)
		return nil
	})
	return tokens, err
}

// Spare gives half a lease more to the lapsed entries with these tokens that nobody has locked.
func (w *Writer) Spare(ctx context.Context, tx client.Querier, lapsedBy int64, tokens []int64) error {
	if len(tokens) == 0 {
		return nil
	}
	s, st := w.schema, w.schema.Statement()
	listed := lists.Commas(lists.Map(tokens, func(token int64) string { return strconv.FormatInt(token, 10) }))
	keys, err := st.Keys(ctx, tx, "SELECT "+s.Side.SelectKey+fromLapsed(s, st, lapsedBy)+" AND token IN ("+listed+")"+s.Syntax.SkipLocked)
	if err == nil {
		_, err = w.updateKeys(ctx, tx, keys, "", func(st *dialect.Statement) string { return "due_ms = " + st.FromNow(s.Config.Lease/2) })
	}
	return err
}
