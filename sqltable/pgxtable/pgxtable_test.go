package pgxtable_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/sqltable/pgxtable"
	"github.com/lastcall/lastcall/task"
	"github.com/lastcall/lastcall/task/tasktest"
)

type numbered struct{ ID int }

func TestConformance(t *testing.T) {
	t.Parallel()
	tasktest.TestSource(t, func(t *testing.T) tasktest.Fixture[numbered] {
		db := testenv.NewDB(t, testenv.Postgres)
		db.MustExec("CREATE TABLE work (id integer, k uuid PRIMARY KEY DEFAULT gen_random_uuid(), g integer, v timestamptz DEFAULT now(), done boolean DEFAULT false)")
		cfg := sqltable.Config{Table: "work", Pending: "NOT done", Done: "done = true", OrderedBy: "g", Sort: "id", Version: "v", Lease: 1500 * time.Millisecond}
		pool := newPool(t, db)
		return tasktest.Fixture[numbered]{
			Durable: true,
			Source:  func() task.Source[numbered] { return pgxtable.New[numbered](pool, cfg) },
			Number:  func(row numbered) int { return row.ID },
			Add: func(numbers ...int) {
				db.MustExec("INSERT INTO work (id, g) SELECT n, n % 40 FROM unnest($1::integer[]) n", numbers)
			},
		}
	})
}

type (
	stamped struct{ CreatedAt pgtype.Timestamp }
	address struct{ City string }
	parcel  struct {
		stamped
		Number  int32 `db:"id"`
		Tags    []string
		Grid    [][]int32
		OwnerID [16]byte
		Address address
		Host    netip.Addr
		Wait    time.Duration
		Price   float64
		Note    *string
		Loose   any
		Skipped chan int `db:"-"`
		private int
	}
)

func TestFieldsAreFilledAsPgxFillsThem(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	const values = `'2024-02-03 09:00', '{a,"b,c"}', '{{1,2},{3,4}}', gen_random_uuid(), '{"City": "Oslo"}', '192.0.2.1', '90 min', 1.5, NULL, '{1,2}'`
	cfg := work(db, ", created_at timestamp, tags text[], grid integer[], owner_id uuid, address jsonb, host inet, wait interval, price numeric, note text, loose integer[]",
		"(1, "+values+"), (2, "+values+"), (3, "+values+")")
	db.MustExec("UPDATE work SET tags = '{NULL}' WHERE id = 2")
	pool := newPool(t, db)
	tk, _ := drain(t, task.Config[parcel]{Source: pgxtable.New[parcel](pool, cfg), Handle: func(ctx context.Context, it task.Item[parcel]) error {
		rows, _ := pool.Query(ctx, "SELECT id, created_at, tags, grid, owner_id, address, host, wait, price, note, loose FROM work WHERE id = $1", it.Value.Number)
		want, err := pgx.CollectOneRow(rows, pgx.RowToStructByName[parcel])
		if err != nil || !reflect.DeepEqual(it.Value, want) || it.Value.private != 0 {
			t.Errorf("\n got %+v\nwant %+v (%v)", it.Value, want, err)
		}
		return nil
	}})
	dead, err := tk.Dead(t.Context(), 10)
	if must(t, err); tk.Stats().Done != 2 || len(dead) != 1 || !strings.Contains(fmt.Sprint(dead[0]), `column "tags"`) {
		t.Errorf("%d rows are done, and these are dead: %v; want only the one that does not fit dead", tk.Stats().Done, dead)
	}
}

func faultOf[T any](t *testing.T, pool *pgxpool.Pool, cfg sqltable.Config) error {
	_, err := pgxtable.New[T](pool, cfg).Check(t.Context(), "work")
	return err
}

func TestFaultsOfTheConfigAndTheStruct(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	cfg, pool := work(db, ", tags text[]", "(1, '{a}')"), newPool(t, db)
	other := cfg
	other.Dialect = sqltable.MySQL
	for want, err := range map[string]error{
		"the pool is nil":            faultOf[numbered](t, nil, cfg),
		`not to "mysql"`:             faultOf[numbered](t, pool, other),
		".Tags has the type []int":   faultOf[struct{ Tags []int }](t, pool, cfg),
		".ID has the type time.Time": faultOf[struct{ ID time.Time }](t, pool, cfg),
		".Tag matches none of id":    faultOf[struct{ Tag string }](t, pool, cfg),
	} {
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a fault with %q", err, want)
		}
	}
}

func TestEachInTxRefusesTheOtherSource(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	cfg := work(db, "", "(1)")
	for want, mixed := range map[string]task.Config[struct{}]{
		"pgxtable.New": {Source: sqltable.New[struct{}](db.DB, cfg), Handle: pgxtable.InTx(func(context.Context, pgx.Tx, task.Item[struct{}]) error { return nil })},
		"sqltable.New": {Source: pgxtable.New[struct{}](newPool(t, db), cfg), Handle: sqltable.InTx(func(context.Context, *sql.Tx, task.Item[struct{}]) error { return nil })},
	} {
		if _, err := drain(t, mixed); !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a fault that names %s", err, want)
		}
	}
}

func TestInTxWritesOnceWhateverTheFirstAttemptDoes(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	cfg := work(db, ", status integer", "(0), (1), (2), (3), (4)")
	cfg.Done += ", status = :lastcall_status"
	db.MustExec("CREATE TABLE ledger (id integer)")
	firstAttempts := []func(context.Context, pgx.Tx) error{
		func(context.Context, pgx.Tx) error { return errors.New("not now") },
		func(context.Context, pgx.Tx) error { panic("not now") },
		func(ctx context.Context, tx pgx.Tx) error { // swallows an error
			_, _ = tx.Exec(ctx, "SELECT 1 / 0")
			return nil
		},
		func(ctx context.Context, tx pgx.Tx) error { // leaves its rows open
			_, err := tx.Query(ctx, "SELECT 1")
			return err
		},
		func(ctx context.Context, tx pgx.Tx) error { // goes on writing after its time is up
			for {
				if _, err := tx.Exec(context.WithoutCancel(ctx), "INSERT INTO ledger SELECT 4 FROM pg_sleep(0.05)"); err != nil {
					return err
				}
			}
		},
	}
	pool := newPool(t, db)
	_, err := drain(t, task.Config[numbered]{
		Source: pgxtable.New[numbered](pool, cfg), Workers: 3, Timeout: 2 * time.Second,
		Handle: pgxtable.InTx(func(ctx context.Context, tx pgx.Tx, it task.Item[numbered]) error {
			sqltable.SetResponse(it, 200, nil)
			if _, err := tx.Exec(ctx, "INSERT INTO ledger VALUES ($1)", it.Value.ID); err != nil || it.Attempt > 1 {
				return err
			}
			return firstAttempts[it.Value.ID](ctx, tx)
		}),
	})
	must(t, err)
	if got := fmt.Sprint(db.Strings("SELECT id FROM ledger JOIN work USING (id) WHERE status = 200 ORDER BY id")); got != "[0 1 2 3 4]" {
		t.Errorf("the ledger has %s, want each row once", got)
	}
	testenv.Eventually(t, "every connection is back in the pool", func() bool { return pool.Stat().AcquiredConns() == 0 })
}

func TestAHandlerThatEndsItsTransactionIsAFault(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	_, err := drain(t, task.Config[numbered]{
		Source: pgxtable.New[numbered](newPool(t, db), work(db, "", "(1)")),
		Handle: pgxtable.InTx(func(ctx context.Context, tx pgx.Tx, _ task.Item[numbered]) error { return tx.Rollback(ctx) }),
	})
	if !errors.Is(err, lastcall.ErrConfig) || db.Int("SELECT count(*) FROM work WHERE done") != 0 {
		t.Errorf("got %v, want a fault and no mark", err)
	}
}
