package faulttest_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/lastcall/lastcall/internal/faulttest"
	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// Each database takes one shape of table, and the servers, which are slower, take fewer faults. The soak leaves nothing out.
func TestEveryStatementSurvivesEveryFault(t *testing.T) {
	for i, kind := range testenv.Kinds {
		t.Run(string(kind), func(t *testing.T) {
			reach := faulttest.EachStatement
			if kind == testenv.SQLite {
				reach = faulttest.EachCall
			}
			faulttest.SingleFaults(t, spiedPool, testenv.NewDB(t, kind), faulttest.Shapes[i], reach)
		})
	}
}

// The soaks take batches to the servers.
func TestBatchesSurviveEveryFault(t *testing.T) {
	faulttest.SingleFaults(t, spiedPool, testenv.NewDB(t, testenv.SQLite), faulttest.Batches, faulttest.EachStatement)
}

func TestSoakEveryFaultInEveryShape(t *testing.T) {
	if !testenv.Soak() {
		t.Skip("TestEveryStatementSurvivesEveryFault is its short form")
	}
	eachShape(t, func(t *testing.T, db *testenv.DB, shape faulttest.Shape) {
		faulttest.SingleFaults(t, spiedPool, db, shape, faulttest.Everything)
	})
}

func TestSoakRandomFaults(t *testing.T) {
	chance := testenv.Rand(t)
	eachShape(t, func(t *testing.T, db *testenv.DB, shape faulttest.Shape) {
		perDatabase := testenv.Rounds(30, 3_000)
		if db.Kind == testenv.SQLite {
			perDatabase = testenv.Rounds(150, 96_000)
		}
		faulttest.RandomFaults(t, spiedPool, db, shape, chance, perDatabase/len(faulttest.Shapes))
	})
}

func eachShape(t *testing.T, test func(*testing.T, *testenv.DB, faulttest.Shape)) {
	for _, kind := range testenv.Kinds {
		t.Run(string(kind), func(t *testing.T) {
			db := testenv.NewDB(t, kind)
			for _, shape := range faulttest.Shapes {
				t.Run(shape.Name, func(t *testing.T) { test(t, db, shape) })
			}
		})
	}
}

// sqlPool is sqltable over database/sql, as a subject of the fault tests.
type sqlPool struct{ db *sql.DB }

const idleConnections = 8

func spiedPool(t *testing.T, db *testenv.DB, hook spydriver.Hook) faulttest.Pool {
	pool := spydriver.Open(t, db.Driver, db.DSN, hook)
	pool.SetMaxIdleConns(idleConnections)
	return sqlPool{pool}
}

func (p sqlPool) Source(cfg sqltable.Config) task.Source[faulttest.Row] {
	return sqltable.New[faulttest.Row](p.db, cfg)
}

func (sqlPool) InTx(fn faulttest.TxHandler) func(context.Context, task.Item[faulttest.Row]) error {
	return sqltable.InTx(func(ctx context.Context, tx *sql.Tx, it task.Item[faulttest.Row]) error {
		return fn(it, func(statement string) error {
			_, err := tx.ExecContext(ctx, statement)
			return err
		})
	})
}

func (sqlPool) InTxBatch(fn faulttest.TxBatchHandler) func(context.Context, []task.Item[faulttest.Row]) error {
	return sqltable.InTxBatch(func(ctx context.Context, tx *sql.Tx, items []task.Item[faulttest.Row]) error {
		return fn(items, func(statement string) error {
			_, err := tx.ExecContext(ctx, statement)
			return err
		})
	})
}

func (p sqlPool) CloseIdle() {
	p.db.SetMaxIdleConns(0)
	p.db.SetMaxIdleConns(idleConnections)
}
