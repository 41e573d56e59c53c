// Package pgxclient is package client on native pgx.
package pgxclient

import (
	"context"
	"reflect"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// From returns p as a client.Pool.
func From(p *pgxpool.Pool) client.Pool {
	cfg := p.Config().ConnConfig
	mode := cfg.DefaultQueryExecMode
	// A named statement is state of the session, which PgBouncer may not keep, and would crowd out the program's own.
	if mode == pgx.QueryExecModeCacheStatement && cfg.DescriptionCacheCapacity > 0 {
		mode = pgx.QueryExecModeCacheDescribe
	}
	return pool{querier{mode, p}, p}
}

type pool struct {
	querier
	pool *pgxpool.Pool
}

func (p pool) Acquire(ctx context.Context) (client.Conn, error) {
	lent, err := p.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	return &conn{querier: querier{p.mode, lent.Conn()}, native: lent.Conn(), lent: lent}, nil
}

func (p pool) Stats() client.Stats {
	s := p.pool.Stat()
	return client.Stats{Max: int(s.MaxConns()), InUse: int(s.AcquiredConns()), Idle: int(s.IdleConns())}
}

func (pool) Structs() client.Structs {
	return client.Structs{ByName: true, Client: "pgx", Remedy: "give it a type that pgx scans the column into"}
}

// Unfillable asks pgx for a plan to scan each column into its field.
func (p pool) Unfillable(ctx context.Context, nulls string, fields []client.Field) (unfillable []int, err error) {
	result, err := p.query(ctx, nulls, nil)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	for result.Next() {
		// pgx does not export the type of the plan that always fails, but that is what it gives for no target.
		failing := reflect.TypeOf(result.plan(0, nil))
		for i, f := range fields {
			if reflect.TypeOf(result.plan(i, reflect.New(f.Type).Interface())) == failing {
				unfillable = append(unfillable, i)
			}
		}
	}
	return unfillable, result.Err()
}
