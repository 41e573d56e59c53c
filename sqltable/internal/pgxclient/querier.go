package pgxclient

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// querier runs statements on a pool, a connection or a transaction.
type querier struct {
	mode pgx.QueryExecMode
	on   interface {
		Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
		Query(context.Context, string, ...any) (pgx.Rows, error)
	}
}

func (q querier) Exec(ctx context.Context, statement string, args ...any) (int, error) {
	tag, err := q.on.Exec(ctx, statement, append([]any{q.mode}, args...)...)
	return int(tag.RowsAffected()), Translate(err)
}

func (q querier) Query(ctx context.Context, query string, args ...any) (client.Rows, error) {
	result, err := q.query(ctx, query, args)
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (q querier) query(ctx context.Context, query string, args []any) (*rows, error) {
	result, err := q.on.Query(ctx, query, append([]any{q.mode, resultFormats}, args...)...)
	if err != nil {
		return nil, Translate(err)
	}
	return &rows{result: result}, nil
}

// Translate makes pgx's error for a transaction that has ended match sql.ErrTxDone, by which the protocol knows it.
func Translate(err error) error {
	if errors.Is(err, pgx.ErrTxClosed) {
		return fmt.Errorf("%w: %w", err, sql.ErrTxDone)
	}
	return err
}
