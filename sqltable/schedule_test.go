package sqltable_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/task"
)

// yearly returns a schedule that has been started, and then missed so many firings.
func yearly(t *testing.T, db *testenv.DB, missed int) sqltable.Config {
	t.Helper()
	cfg := sqltable.Config{Schedule: &sqltable.Schedule{Cron: "@yearly", Missed: sqltable.MissedAll}}
	drainSchedule(t, db, cfg, func(context.Context, task.Item[sqltable.Firing]) error { return errors.New("nothing is due") })
	db.MustExec("UPDATE lastcallsys_schedules SET through_ms = ?", time.Now().UTC().AddDate(-missed, 0, 0).UnixMilli())
	return cfg
}

func drainSchedule(t *testing.T, db *testenv.DB, cfg sqltable.Config, handle func(context.Context, task.Item[sqltable.Firing]) error) *task.Task {
	t.Helper()
	tk, err := drain(t, task.Config[sqltable.Firing]{Source: sqltable.New[sqltable.Firing](db.DB, cfg), Handle: handle})
	if err != nil && !strings.HasSuffix(err.Error(), " dead") {
		t.Fatal(err)
	}
	return tk
}

func newYear(ago int) time.Time {
	return time.Date(time.Now().UTC().Year()-ago, 1, 1, 0, 0, 0, 0, time.UTC)
}

func TestFiringIsRetriedUnderOneIDAndADeadOneHoldsBackNoOther(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		var calls []task.Item[sqltable.Firing]
		tk := drainSchedule(t, db, yearly(t, db, 3), func(_ context.Context, it task.Item[sqltable.Firing]) error {
			switch calls = append(calls, it); len(calls) {
			case 1:
				return errors.New("once more")
			case 2:
				return task.Permanent(errors.New("never"))
			}
			return nil
		})
		if len(calls) != 4 || calls[0].ID != calls[1].ID || calls[1].ID == calls[2].ID {
			t.Fatalf("the calls are %+v", calls)
		}
		for i, ago := range []int{2, 2, 1, 0} {
			if it := calls[i]; !it.Value.ScheduledAt.Equal(newYear(ago)) || it.Key != newYear(ago).Format(time.RFC3339) {
				t.Errorf("call %d is for %v, with the key %s", i, it.Value.ScheduledAt, it.Key)
			}
		}
		backlog, err := tk.Backlog(t.Context())
		must(t, err)
		if s := backlog.Schedule; backlog.Dead != 1 || backlog.Pending != 0 || !s.Last.Equal(newYear(0)) || !s.Next.Equal(newYear(-1)) {
			t.Errorf("the backlog is %+v, with %+v", backlog, s)
		}
	})
}

func TestRevivedFiringsDoNotOverlap(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		const firings = 4
		cfg := yearly(t, db, firings)
		tk := drainSchedule(t, db, cfg, func(context.Context, task.Item[sqltable.Firing]) error { return task.Permanent(errors.New("no")) })
		if n, err := tk.RetryDead(t.Context()); n != firings || err != nil {
			t.Fatalf("revived %d: %v", n, err)
		}
		var inHand atomic.Int32
		base := task.Config[sqltable.Row]{Handle: func(context.Context, task.Item[sqltable.Row]) error {
			if inHand.Add(1) > 1 {
				t.Error("two firings run at once")
			}
			defer inHand.Add(-1)
			time.Sleep(100 * time.Millisecond)
			return nil
		}}
		a, b := start(t, db.Reopen(t).DB, cfg, base), start(t, db.Reopen(t).DB, cfg, base)
		testenv.Eventually(t, "the revived firings", func() bool { return a.Stats().Done+b.Stats().Done == firings })
	})
}

func TestScheduleIsCheckedAndScriptedBeforeItHasTables(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		db.MustExec("CREATE TABLE runs (at_time " + db.Pick("datetime", "timestamptz", "datetime") + ")")
		cfg := sqltable.Config{Schedule: &sqltable.Schedule{Cron: "@yearly"}}
		faulty := sqltable.New[sqltable.Firing](db.DB, cfg)
		faulty.SQL("INSERT INTO nowhere VALUES (:scheduled_at)")
		if _, err := faulty.Check(t.Context(), "notes"); !errors.Is(err, lastcall.ErrConfig) {
			t.Errorf("a faulty statement gives %v", err)
		}

		table := sqltable.New[sqltable.Firing](db.DB, cfg)
		handle := table.SQL("INSERT INTO runs VALUES (:scheduled_at)")
		found, err := table.Check(t.Context(), "notes")
		must(t, err)
		if len(found.NextFirings) != 5 || !found.NextFirings[4].Equal(newYear(-5)) || found.Sample.Key != newYear(-1).Format(time.RFC3339) {
			t.Errorf("the firings are %v, and the sample %+v", found.NextFirings, found.Sample)
		}
		statements, err := table.DDL(t.Context(), "notes")
		must(t, err)
		if _, err := db.Exec("SELECT 1 FROM lastcallsys_schedules"); err == nil {
			t.Error("a check created a table")
		}
		runAll(t, db, append(statements, statements...))
		again, err := table.DDL(t.Context(), "notes")
		if must(t, err); len(again) != len(statements) {
			t.Errorf("the tables that the script made need mending: %q", again)
		}

		yearly(t, db, 1)
		_, err = drain(t, task.Config[sqltable.Firing]{Source: table, Handle: handle})
		must(t, err)
		if n := db.Int("SELECT count(*) FROM runs WHERE at_time = '" + newYear(0).Format(time.DateTime) + db.Pick("", "Z", "") + "'"); n != 1 {
			t.Errorf("the runs are %q", db.Strings("SELECT at_time FROM runs"))
		}
	})
}

func TestScheduleMovesToASideSchemaOnlyWithAllThatItHolds(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := yearly(t, db, 1)
		die := func(context.Context, task.Item[sqltable.Firing]) error { return task.Permanent(errors.New("no")) }
		drainSchedule(t, db, cfg, die)
		cfg.SideSchema = db.Name + "_side"
		if db.Kind == testenv.MySQL {
			t.Cleanup(func() { db.MustExec("DROP DATABASE IF EXISTS " + cfg.SideSchema) })
		}
		_, err := drain(t, task.Config[sqltable.Firing]{Source: sqltable.New[sqltable.Firing](db.DB, cfg), Handle: die})
		refusal, ok := errors.AsType[*lastcall.ConfigError](err)
		if !ok {
			t.Fatalf("got %v", err)
		}
		_, fix, _ := strings.Cut(refusal.Problem, "run: ")
		runAll(t, db, strings.Split(fix, "; "))
		backlog, err := drainSchedule(t, db, cfg, die).Backlog(t.Context())
		if must(t, err); backlog.Dead != 1 || !backlog.Schedule.Last.Equal(newYear(0)) {
			t.Errorf("after the move the backlog is %+v, with %+v", backlog, backlog.Schedule)
		}
	}, testenv.Postgres, testenv.MySQL)
}

func TestScheduleRunsOnTablesThatAnotherAccountMadeFromItsScript(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, owner *testenv.DB) {
		notes(owner)
		db, _ := guestOf(t, owner)
		table := sqltable.New[sqltable.Firing](db.DB, sqltable.Config{Schedule: &sqltable.Schedule{Cron: "@yearly"}})
		if _, err := table.Check(t.Context(), "notes"); !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), "lastcall ddl") {
			t.Errorf("the check gives %v", err)
		}
		statements, err := table.DDL(t.Context(), "notes")
		must(t, err)
		runAll(t, owner, statements)
		if tk := drainSchedule(t, db, yearly(t, db, 1), func(context.Context, task.Item[sqltable.Firing]) error { return nil }); tk.Stats().Done != 1 {
			t.Errorf("%d firings are done, want 1", tk.Stats().Done)
		}
	}, testenv.Postgres, testenv.MySQL)
}

func TestScheduleReportsAllItsFaults(t *testing.T) {
	t.Parallel()
	cfg := sqltable.Config{Pending: "sent = 0", Schedule: &sqltable.Schedule{Cron: "0 0 30 2 *", Missed: "some"}}
	_, err := sqltable.New[note](testenv.NewDB(t, testenv.SQLite).DB, cfg).Check(t.Context(), "notes")
	for _, want := range []string{"Pending: ", "never fires", "Schedule.Missed: ", "sqltable.Firing"} {
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is missing from: %v", want, err)
		}
	}
}

// twoDeadFirings returns a schedule with a short lease, and a task through which its dead firings can be revived.
func twoDeadFirings(t *testing.T, db *testenv.DB) (sqltable.Config, *task.Task) {
	t.Helper()
	cfg := yearly(t, db, 2)
	tk := drainSchedule(t, db, cfg, func(context.Context, task.Item[sqltable.Firing]) error { return task.Permanent(errors.New("no")) })
	cfg.Lease = time.Second
	return cfg, tk
}

func revive(t *testing.T, tk *task.Task, firing time.Time) {
	t.Helper()
	if n, err := tk.RetryDead(t.Context(), firing.Format(time.RFC3339)); n != 1 || err != nil {
		t.Fatalf("revived %d: %v", n, err)
	}
}

// A transaction locks its entry, which is then not renewed, so its lease looks lapsed to the others.
func TestRevivedFiringWaitsForATransactionThatOutlastsItsLease(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg, operator := twoDeadFirings(t, db)
		var began, inHand atomic.Int32
		var release atomic.Bool
		base := task.Config[sqltable.Row]{Handle: sqltable.InTx(func(ctx context.Context, tx *sql.Tx, _ task.Item[sqltable.Row]) (err error) {
			if began.Add(1); inHand.Add(1) > 1 {
				t.Error("two firings run at once")
			}
			defer inHand.Add(-1)
			for ; err == nil && !release.Load(); time.Sleep(50 * time.Millisecond) {
				_, err = tx.ExecContext(ctx, "SELECT 1")
			}
			return err
		})}
		revive(t, operator, newYear(1))
		a := start(t, db.Reopen(t).DB, cfg, base)
		testenv.Eventually(t, "the first firing", func() bool { return began.Load() == 1 })
		time.Sleep(cfg.Lease + 200*time.Millisecond)
		revive(t, operator, newYear(0))
		b := start(t, db.Reopen(t).DB, cfg, base)
		time.Sleep(cfg.Lease)
		release.Store(true)
		testenv.Eventually(t, "both firings", func() bool { return a.Stats().Done+b.Stats().Done == 2 })
	}, testenv.Postgres, testenv.MySQL)
}

func TestRevivedFiringOutwaitsTheLeaseOfAProcessThatWasKilled(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg, operator := twoDeadFirings(t, db)
		revive(t, operator, newYear(0))
		lapse := time.Now().Add(cfg.Lease)
		db.MustExec("UPDATE lastcall_notes SET state = "+side.Claimed.String()+", token = 7, due_ms = ? WHERE state = "+side.Dead.String(), lapse.UnixMilli())
		tk := drainSchedule(t, db, cfg, func(context.Context, task.Item[sqltable.Firing]) error {
			if time.Until(lapse) > time.Millisecond {
				t.Error("a firing ran during another's lease")
			}
			return nil
		})
		if done := tk.Stats().Done; done != 2 {
			t.Errorf("%d firings are done, want 2", done)
		}
	})
}
