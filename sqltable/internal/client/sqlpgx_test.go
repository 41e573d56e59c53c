package client_test

import (
	"database/sql"
	"errors"
	"testing"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable/internal/client"
)

func TestAPipelineRunsNothingOnceItsTransactionHasEnded(t *testing.T) {
	db := testenv.NewDB(t, testenv.Postgres)
	db.MustExec("CREATE TABLE ledger (id integer)")
	conn, err := client.FromSQL(db.DB).Acquire(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Release()
	tx, err := conn.Begin(t.Context(), client.ReadCommitted)
	if err != nil {
		t.Fatal(err)
	}
	if err := tx.Rollback(); err != nil {
		t.Fatal(err)
	}
	pipeliner, _ := tx.(client.Pipeliner)
	able, err := pipeliner.Pipeline(t.Context(), []client.Statement{{SQL: "INSERT INTO ledger VALUES (1)"}})
	if n := db.Int("SELECT count(*) FROM ledger"); !able || !errors.Is(err, sql.ErrTxDone) || n != 0 {
		t.Errorf("got %v, %v, and %d rows", able, err, n)
	}
}
