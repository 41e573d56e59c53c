//go:build unix

package tables

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/sqltable/pgxtable"
	"github.com/lastcall/lastcall/task"
)

// The pools are as pgx makes them by default, and only the handler's own statement asks for no name.
func TestPgxPeersBookEachRowOnceThroughPgBouncer(t *testing.T) {
	t.Parallel()
	const rows = 200
	db := testenv.NewDB(t, testenv.Postgres)
	db.MustExec("CREATE TABLE orders (id uuid PRIMARY KEY, booked boolean DEFAULT false); CREATE TABLE ledger (id uuid)")
	db.MustExec("INSERT INTO orders SELECT gen_random_uuid() FROM generate_series(1, ?)", rows)
	url := dbserver.PgBouncer(t, db, 3)
	ctx, cancel := context.WithTimeout(t.Context(), 5*testenv.Patience) // the job is thousands of round trips, on a machine that may be busy
	defer cancel()

	type order struct{ ID [16]byte }
	var peers sync.WaitGroup
	for range 2 {
		pool, err := pgxpool.New(ctx, url)
		if err != nil {
			t.Fatal(err)
		}
		defer pool.Close()
		app := lastcall.New(lastcall.Config{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
		app.Add(task.New(task.Config[order]{
			Name: "orders", Workers: 2, Attempts: 1, UntilEmpty: true,
			Source: pgxtable.New[order](pool, sqltable.Config{Table: "orders", Pending: "NOT booked", Done: "booked = true"}),
			Handle: pgxtable.InTx(func(ctx context.Context, tx pgx.Tx, it task.Item[order]) error {
				_, err := tx.Exec(ctx, "INSERT INTO ledger VALUES ($1)", pgx.QueryExecModeCacheDescribe, it.Value.ID)
				return err
			}),
		}))
		peers.Go(func() {
			if err := app.Run(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	peers.Wait()
	if all, distinct := db.Int("SELECT count(*) FROM ledger"), db.Int("SELECT count(DISTINCT id) FROM ledger JOIN orders USING (id) WHERE booked"); all != rows || distinct != rows {
		t.Errorf("%d bookings for %d rows, want %d of each", all, distinct, rows)
	}
}
