package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/pool"
	"github.com/lastcall/lastcall/task"
)

type shop struct {
	db       *sql.DB
	receipts *pool.Pool
	shipping *task.Task
}

type order struct {
	ID   int64  `db:"id" json:"id"`
	Item string `db:"item" json:"item"`
}

func (s *shop) createTables(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, `
		CREATE TABLE IF NOT EXISTS orders (
		  id      INTEGER PRIMARY KEY AUTOINCREMENT,
		  item    TEXT NOT NULL,
		  shipped INTEGER NOT NULL DEFAULT 0
		);
		CREATE INDEX IF NOT EXISTS to_ship ON orders (id) WHERE shipped = 0`)
	return err
}

func (s *shop) placeOrder(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	var o order
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&o); err != nil || o.Item == "" {
		http.Error(w, `send at most 4 KiB of JSON such as {"item": "teapot"}`, http.StatusBadRequest)
		return
	}
	if err := s.db.QueryRowContext(ctx, "INSERT INTO orders (item) VALUES (?) RETURNING id", o.Item).Scan(&o.ID); err != nil {
		lastcall.Logger(ctx).Error("saving an order", "error", err)
		http.Error(w, "the order could not be saved", http.StatusServiceUnavailable)
		return
	}
	s.shipping.Wake() // optional: it spares the row the wait for the next poll

	// The pool stops after the server, so it accepts this even after SIGTERM.
	err := s.receipts.Submit(ctx, fmt.Sprint("receipt ", o.ID), func(ctx context.Context) error {
		return sendReceipt(ctx, o)
	})
	if err != nil {
		lastcall.Logger(ctx).Warn("no receipt will be sent", "order", o.ID, "error", err)
	}

	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(o) // it fails only if the client has gone
}

func sendReceipt(ctx context.Context, o order) error {
	if err := pause(ctx); err != nil {
		return err
	}
	fmt.Printf("receipt for order %d\n", o.ID)
	return nil
}

func ship(ctx context.Context, it task.Item[order]) error {
	if err := pause(ctx); err != nil {
		return err
	}
	fmt.Printf("shipped order %d: %q\n", it.Value.ID, it.Value.Item)
	return nil
}

func (s *shop) countOpen(ctx context.Context, _ task.Item[time.Time]) error {
	var n int
	if err := s.db.QueryRowContext(ctx, "SELECT count(*) FROM orders WHERE shipped = 0").Scan(&n); err != nil {
		return err
	}
	fmt.Println("open orders:", n)
	return nil
}

// backup replaces the last backup only with a complete one.
func (s *shop) backup(ctx context.Context) error {
	const partial = "shop.partial.db"
	if err := os.Remove(partial); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := s.db.ExecContext(ctx, "VACUUM INTO ?", partial); err != nil {
		return err
	}
	return os.Rename(partial, "shop.backup.db")
}
