package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

const (
	accounts        = 1000
	transferBatch   = 100
	transferWorkers = 4
)

const transfersConfig = `database: ${BENCH_DATABASE}
log: {level: error}
tasks:
  transfers:
    table: transfers
    pending: done = 0
    done: done = 1
    workers: %d
    batch: %d
    sql:
      - UPDATE accounts SET balance = balance - :amount WHERE id = :from_id
      - UPDATE accounts SET balance = balance + :amount WHERE id = :to_id
`

type transfer struct {
	From   int64 `db:"from_id"`
	To     int64 `db:"to_id"`
	Amount int64 `db:"amount"`
}

// transfers measures against a hand-written loop, or against the baseline's command, which has a transaction for each row.
func (b *bench) transfers(ctx context.Context) error {
	command, err := b.build(ctx, filepath.Join("..", "cmd", "lastcall"), "lastcall")
	if err != nil {
		return err
	}
	config := filepath.Join(b.programs, "transfers.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, transfersConfig, transferWorkers, transferBatch), 0o600); err != nil {
		return err
	}
	rows := b.rows / 5
	throughCommand := func(command string) func(*scratch) (outcome, error) {
		return func(s *scratch) (outcome, error) {
			cmd := exec.CommandContext(ctx, command, "run", "--until-empty", config)
			cmd.Env, cmd.Stderr = append(os.Environ(), "BENCH_DATABASE="+s.url), os.Stderr
			began := time.Now()
			err := cmd.Run()
			return outcome{Began: began, Ended: time.Now(), Handled: rows}, err
		}
	}
	inChild := func(role string) func(*scratch) (outcome, error) {
		return func(s *scratch) (outcome, error) {
			return s.run(ctx, job{Role: role, Rows: rows, Profile: b.profile(role + " " + s.name)})
		}
	}
	peer, book := "a loop with no leases", inChild("book in a loop")
	if b.baseline != nil {
		theirs, err := b.build(ctx, filepath.Join(b.baseline.tree, "cmd", "lastcall"), "baseline-lastcall")
		if err != nil {
			return err
		}
		peer, book = b.baseline.name, throughCommand(theirs)
	}

	return b.eachEngine(func(e engine) error {
		want := 0.7
		if b.baseline != nil && e.kind == database.SQLite {
			want = 5
		} else if b.baseline != nil {
			want = 3
		}
		rates, err := medians(b.rounds, b.bookingRate(ctx, e, rows, throughCommand(command)), b.bookingRate(ctx, e, rows, inChild("book")), b.bookingRate(ctx, e, rows, book))
		if err == nil {
			work := e.name + ", " + count(rows) + " transfers by "
			b.recordRates(work+"`sql` with `batch: 100`", rates[0], peer, rates[2], want)
			b.recordRates(work+"`InTxBatch`", rates[1], peer, rates[2], want)
		}
		return err
	})
}

// bookingRate is the measurement of one way to book transfers, whose accounts come in no order. It checks every balance.
func (b *bench) bookingRate(ctx context.Context, e engine, rows int, book func(*scratch) (outcome, error)) func() (float64, error) {
	return func() (rate float64, err error) {
		err = b.withScratch(ctx, e, func(s *scratch) error {
			key := s.intKey + " PRIMARY KEY"
			if s.kind == database.SQLite {
				key += " AUTOINCREMENT"
			}
			if err := s.execAll(ctx,
				"CREATE TABLE accounts (id integer PRIMARY KEY, balance bigint NOT NULL)",
				"INSERT INTO accounts SELECT i, 0 FROM "+fmt.Sprintf(s.series, 0, accounts-1),
				"CREATE TABLE transfers (id "+key+", from_id integer NOT NULL, to_id integer NOT NULL, amount integer NOT NULL, done smallint NOT NULL)",
				fmt.Sprintf("INSERT INTO transfers SELECT i, (i %% 9973) * (i %% 7919) %% %d, (i %% 8191) * 617 %% %[1]d, 1 + i %% 97, 0 FROM %s", accounts, fmt.Sprintf(s.series, 1, rows)),
				fmt.Sprintf(s.index, "transfers", "pending", "id"), fmt.Sprintf(s.analyze, "transfers"), fmt.Sprintf(s.analyze, "accounts"),
			); err != nil {
				return err
			}
			o, err := book(s)
			if err != nil {
				return err
			}
			rate = o.rate()
			const entries = `(SELECT sum(amount) AS total FROM (SELECT id, balance AS amount FROM accounts UNION ALL
				SELECT from_id, amount FROM transfers UNION ALL SELECT to_id, -amount FROM transfers) entries GROUP BY id) totals`
			return errors.Join(s.expect(ctx, 0, "transfers", "done = 0"), s.expect(ctx, 0, entries, "total <> 0"))
		})
		return rate, err
	}
}

// moveMoney returns the function that runs a transfer's two statements on the job's database.
func moveMoney(j job) func(context.Context, *sql.Tx, transfer) error {
	statement := "UPDATE accounts SET balance = balance + ? WHERE id = ?"
	if strings.HasPrefix(j.Database, "postgres") {
		statement = "UPDATE accounts SET balance = balance + $1 WHERE id = $2"
	}
	return func(ctx context.Context, tx *sql.Tx, t transfer) error {
		if _, err := tx.ExecContext(ctx, statement, -t.Amount, t.From); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, statement, t.Amount, t.To)
		return err
	}
}

func bookInBatches(ctx context.Context, db *sql.DB, j job) (outcome, error) {
	move := moveMoney(j)
	t := task.New(task.Config[transfer]{
		Name: "transfers", Source: sqltable.New[transfer](db, sqltable.Config{Table: "transfers", Pending: "done = 0", Done: "done = 1"}),
		Workers: transferWorkers, BatchSize: transferBatch, UntilEmpty: true,
		HandleBatch: sqltable.InTxBatch(func(ctx context.Context, tx *sql.Tx, items []task.Item[transfer]) error {
			for _, it := range items {
				if err := move(ctx, tx, it.Value); err != nil {
					return err
				}
			}
			return nil
		}),
	})
	began := time.Now()
	err := newApp(t).Run(ctx)
	return outcome{Began: began, Ended: time.Now(), Handled: int(t.Stats().Done)}, err
}

// bookInALoop is the floor: one connection, unsafe with a second process, and stuck for good at a row that fails.
func bookInALoop(ctx context.Context, db *sql.DB, j job) (outcome, error) {
	o, move := outcome{Began: time.Now()}, moveMoney(j)
	for after := "0"; ; {
		ids, err := bookNext(ctx, db, after, move)
		if err != nil || len(ids) == 0 {
			o.Ended = time.Now()
			return o, err
		}
		o.Handled, after = o.Handled+len(ids), ids[len(ids)-1]
	}
}

func bookNext(ctx context.Context, db *sql.DB, after string, move func(context.Context, *sql.Tx, transfer) error) (ids []string, err error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback() //nolint:errcheck // it matters only after another error
	rows, err := tx.QueryContext(ctx, fmt.Sprintf("SELECT id, from_id, to_id, amount FROM transfers WHERE done = 0 AND id > %s ORDER BY id LIMIT %d", after, transferBatch))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var batch []transfer
	for rows.Next() {
		var id int64
		var t transfer
		if err := rows.Scan(&id, &t.From, &t.To, &t.Amount); err != nil {
			return nil, err
		}
		ids, batch = append(ids, strconv.FormatInt(id, 10)), append(batch, t)
	}
	if err := rows.Err(); err != nil || len(ids) == 0 {
		return nil, err
	}
	for _, t := range batch {
		if err := move(ctx, tx, t); err != nil {
			return nil, err
		}
	}
	if _, err := tx.ExecContext(ctx, "UPDATE transfers SET done = 1 WHERE id IN ("+strings.Join(ids, ",")+")"); err != nil {
		return nil, err
	}
	return ids, tx.Commit()
}
