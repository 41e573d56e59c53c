package pgxtable_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/sqltable/pgxtable"
	"github.com/lastcall/lastcall/task"
)

func TestScheduleAndFleetWorkOnAPool(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	db.MustExec("CREATE TABLE runs (at timestamptz)")
	cfg := task.Config[sqltable.Firing]{
		Source: pgxtable.New[sqltable.Firing](newPool(t, db), sqltable.Config{Schedule: &sqltable.Schedule{Cron: "@yearly", Missed: sqltable.MissedAll}}),
		Handle: pgxtable.InTx(func(ctx context.Context, tx pgx.Tx, it task.Item[sqltable.Firing]) error {
			_, err := tx.Exec(ctx, "INSERT INTO runs VALUES ($1)", it.Value.ScheduledAt)
			return err
		}),
	}
	_, err := drain(t, cfg)
	must(t, err)
	db.MustExec("UPDATE lastcallsys_schedules SET through_ms = ?", time.Now().UTC().AddDate(-2, 0, 0).UnixMilli())
	tk, err := drain(t, cfg)
	must(t, err)
	if n := db.Int("SELECT count(*) FROM runs WHERE at = date_trunc('year', at, 'UTC')"); n != 2 {
		t.Errorf("%d firings were written, want 2", n)
	}

	must(t, tk.PauseFleet(t.Context(), "why"))
	if listed := task.ListFleet(t.Context(), tk).Tasks[0]; listed.Pause == nil || listed.Pause.Reason != "why" {
		t.Errorf("listed as %+v", listed)
	}
}
