package main

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/sqltable/pgxtable"
)

func (b *bench) nativePgx(ctx context.Context) error {
	return b.eachEngine(func(e engine) error {
		if e.kind != database.Postgres {
			return nil
		}
		return b.againstPlain(ctx, e, "pgxtable", 1, func() (float64, error) {
			o, err := b.fresh(ctx, e, table{pending: b.rows}, job{Role: "pgx", Profile: b.profile("pgx")})
			return o.rate(), err
		})
	})
}

// drainOnPgx is drainTable on a pgx pool.
func drainOnPgx(ctx context.Context, db *sql.DB, j job) (outcome, error) {
	pool, err := poolLike(ctx, db, j.Database)
	if err != nil {
		return outcome{}, err
	}
	defer pool.Close()
	if err := pool.Ping(ctx); err != nil { // db has logged in before the clock starts, too
		return outcome{}, err
	}
	return drainSource(ctx, pgxtable.New[note](pool, sqltable.Config{Table: notes, Pending: "done = 0", Done: "done = 1"}), j)
}

// poolLike returns a pgx pool that may open as many connections as db.
func poolLike(ctx context.Context, db *sql.DB, url string) (*pgxpool.Pool, error) {
	cfg, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	cfg.MaxConns = int32(db.Stats().MaxOpenConnections)
	return pgxpool.NewWithConfig(ctx, cfg)
}
