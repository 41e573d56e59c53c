package main

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lastcall/lastcall/task"
)

type order struct {
	ID    int64  `db:"id" json:"id"`
	Item  string `db:"item" json:"item"`
	Cents int64  `db:"cents" json:"cents"`
}

type paymentState string

const (
	awaited  paymentState = "awaited"
	settled  paymentState = "settled"
	declined paymentState = "declined"
)

type store struct{ pool *pgxpool.Pool }

func (s store) createTables(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `
		CREATE TABLE IF NOT EXISTS orders (
		  id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
		  item    text NOT NULL,
		  cents   bigint NOT NULL,
		  booked  boolean NOT NULL DEFAULT false,
		  shipped boolean NOT NULL DEFAULT false
		);
		CREATE INDEX IF NOT EXISTS to_book ON orders (id) WHERE NOT booked;
		CREATE INDEX IF NOT EXISTS to_ship ON orders (id) WHERE booked AND NOT shipped;
		CREATE TABLE IF NOT EXISTS ledger (order_id bigint NOT NULL REFERENCES orders, cents bigint NOT NULL);
		CREATE TABLE IF NOT EXISTS payments (order_id bigint PRIMARY KEY REFERENCES orders, state text NOT NULL)`)
	return err
}

func (s store) insert(ctx context.Context, o order) (id int64, err error) {
	err = s.pool.QueryRow(ctx, "INSERT INTO orders (item, cents) VALUES ($1, $2) RETURNING id", o.Item, o.Cents).Scan(&id)
	return id, err
}

// setPayment reports whether there is such an order.
func (s store) setPayment(ctx context.Context, orderID int64, state paymentState) (found bool, _ error) {
	tag, err := s.pool.Exec(ctx, `
		INSERT INTO payments (order_id, state) SELECT id, $2 FROM orders WHERE id = $1
		ON CONFLICT (order_id) DO UPDATE SET state = excluded.state`, orderID, state)
	return tag.RowsAffected() == 1, err
}

func (s store) payment(ctx context.Context, orderID int64) (state paymentState, err error) {
	err = s.pool.QueryRow(ctx, "SELECT coalesce((SELECT state FROM payments WHERE order_id = $1), $2)", orderID, awaited).Scan(&state)
	return state, err
}

// book commits together with the order's mark, so the ledger gets exactly one line for each order.
func book(ctx context.Context, tx pgx.Tx, it task.Item[order]) error {
	_, err := tx.Exec(ctx, "INSERT INTO ledger (order_id, cents) VALUES ($1, $2)", it.Value.ID, it.Value.Cents)
	return err
}
