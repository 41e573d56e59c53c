package settle

import (
	"context"
	"fmt"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

// Statements returns a handler that is made of SQL. It runs all the statements for one row before those for the next.
func Statements(st *store.Store, statements []schema.Fragment) Handler {
	s := st.Schema
	var columns map[key.Key]map[string]any
	return Handler{
		Prepare: func(ctx context.Context, tx client.Querier, pending []*held.Receipt) (err error) {
			columns, err = st.Rows.ParamColumns(ctx, tx, held.Keys(pending))
			return err
		},
		Work: func(ctx context.Context, tx client.Querier, pending []*held.Receipt) error {
			all := make([]client.Statement, 0, len(pending)*len(statements))
			for _, r := range pending {
				params := r.Params()
				params.Columns = columns[r.RowKey()]
				for _, statement := range statements {
					bound := s.Statement()
					text := schema.Bind(s, bound, statement, params)
					all = append(all, client.Statement{SQL: text, Args: bound.Args()})
				}
			}
			// A pipeline does not say which statement failed, which matters once a row is alone.
			if p, ok := tx.(client.Pipeliner); ok && len(pending) > 1 {
				if able, err := p.Pipeline(ctx, all); able {
					return err
				}
			}
			for i, statement := range all {
				if _, err := tx.Exec(ctx, statement.SQL, statement.Args...); err != nil {
					return fmt.Errorf("statement %d: %w", i%len(statements)+1, err)
				}
			}
			return nil
		},
		// The statements are part of the config, so when a migration breaks them no row is at fault.
		Control: func(ctx context.Context, q client.Querier) error {
			tx, _ := q.(client.Tx) // a control runs in a transaction
			for i, statement := range statements {
				bound := s.Statement()
				text := schema.Bind(s, bound, statement, schema.Params{Attempt: 1})
				if err := s.Dialect.Engine.Try(ctx, tx, text, bound.Args()); err != nil {
					return fmt.Errorf("statement %d: %w", i+1, err)
				}
			}
			return nil
		},
	}
}
