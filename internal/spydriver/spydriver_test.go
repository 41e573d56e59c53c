package spydriver_test

import (
	"context"
	"errors"
	"testing"

	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestACommitThatAHookFailsTakesEffectOnlyIfItProceeded(t *testing.T) {
	injected := errors.New("injected")
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		db.MustExec("CREATE TABLE notes (id integer PRIMARY KEY)")
		for _, test := range []struct {
			name                string
			proceed, disconnect bool
			wantRows            int
		}{
			{"refused", false, false, 0},
			{"connection lost", false, true, 0},
			{"answer lost", true, true, 1},
		} {
			pool := spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
				if call.Op != spydriver.Commit {
					return call.Proceed()
				}
				if test.proceed {
					_ = call.Proceed() // the count of rows shows how it went
				}
				if test.disconnect {
					call.Disconnect()
				}
				return injected
			})
			tx, err := pool.BeginTx(t.Context(), nil)
			if err != nil {
				t.Fatal(err)
			}
			// Every case inserts the same key, so a transaction that was left open would block the next.
			if _, err := tx.ExecContext(t.Context(), db.Bind("INSERT INTO notes VALUES (?)"), 1); err != nil {
				t.Fatal(err)
			}
			if err := tx.Commit(); !errors.Is(err, injected) {
				t.Errorf("%s: the commit returned %v", test.name, err)
			}
			var rows int
			if err := pool.QueryRowContext(t.Context(), "SELECT count(*) FROM notes").Scan(&rows); err != nil || rows != test.wantRows {
				t.Errorf("%s: the pool then counts %d rows (%v), want %d", test.name, rows, err, test.wantRows)
			}
		}
	})
}
