package pgxtable_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPool(t *testing.T, db *testenv.DB, changes ...func(*pgxpool.Config)) *pgxpool.Pool {
	t.Helper()
	cfg, err := pgxpool.ParseConfig(db.DSN)
	must(t, err)
	for _, change := range changes {
		change(cfg)
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), cfg)
	must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// work creates the table of that name, with the columns id and done and any others.
func work(db *testenv.DB, columns, rows string) sqltable.Config {
	db.MustExec("CREATE TABLE work (id integer PRIMARY KEY" + columns + ", done boolean NOT NULL DEFAULT false); INSERT INTO work VALUES " + rows)
	return sqltable.Config{Table: "work", Pending: "NOT done", Done: "done = true"}
}

// drain runs a task until its table is empty.
func drain[T any](t *testing.T, cfg task.Config[T]) (*task.Task, error) {
	t.Helper()
	cfg.Name, cfg.UntilEmpty, cfg.Backoff.Min = "work", true, time.Millisecond
	tk := task.New(cfg)
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	app.Add(tk)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	return tk, app.Run(ctx)
}
