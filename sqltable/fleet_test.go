package sqltable_test

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// remote returns the task as a command would have it, which runs nothing.
func remote(db *testenv.DB, cfg sqltable.Config) *task.Task {
	return task.New(task.Config[sqltable.Row]{Name: "notes", Source: sqltable.New[sqltable.Row](db.DB, cfg)})
}

func waitListed(t *testing.T, tk *task.Task, processes int) (fleet task.Fleet) {
	t.Helper()
	testenv.Eventually(t, "the fleet's list", func() bool {
		fleet = task.ListFleet(t.Context(), tk)
		return len(fleet.Processes) == processes
	})
	return fleet
}

func TestFleetPauseBindsTasksThatRunAndThatStartLater(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		const reason = `it's "late" \ ☃ 😀`
		cfg, plain := notes(db, "before"), task.Config[sqltable.Row]{PollInterval: 10 * time.Millisecond}
		early, operator := start(t, db.Reopen(t).DB, cfg, plain), remote(db, cfg)
		early.waitDone(t, 1)
		must(t, operator.PauseFleet(t.Context(), reason))
		testenv.Eventually(t, "the pause", func() bool { return early.Stats().Paused })
		early.Resume()

		addNotes(db, 2, 9)
		late := start(t, db.Reopen(t).DB, cfg, plain)
		testenv.Eventually(t, "the late task's pause", func() bool { return late.Stats().Paused })
		time.Sleep(200 * time.Millisecond)
		for _, r := range []*running{early, late} {
			if pause := r.Stats().FleetPause; pause == nil || pause.Reason != reason || time.Since(pause.Since).Abs() > time.Minute {
				t.Errorf("the pause is %+v", pause)
			}
		}
		if sent := db.Int("SELECT count(*) FROM notes WHERE sent = 1"); sent != 1 {
			t.Fatalf("%d rows were sent, want only the one from before the pause", sent)
		}

		late.Pause()
		must(t, late.ResumeFleet(t.Context()))
		if stats := late.Stats(); !stats.Paused || stats.FleetPause != nil {
			t.Errorf("with only its own pause left, the task has %v and %v", stats.Paused, stats.FleetPause)
		}
		early.waitDone(t, 9)
	})
}

func TestFleetTableFollowsTheSideSchemaAndAnyEncoding(t *testing.T) {
	t.Parallel()
	db := testenv.NewEncodedDB(t, "LATIN1")
	cfg := notes(db)
	cfg.SideSchema = "hidden"
	operator := remote(db, cfg)
	must(t, operator.PauseFleet(t.Context(), "☃"))
	if pause := task.ListFleet(t.Context(), operator).Tasks[0].Pause; pause == nil || pause.Reason != "☃" || db.Int("SELECT count(*) FROM hidden.lastcallsys_fleet") != 1 {
		t.Errorf("the pause is %+v", pause)
	}
	if err := operator.PauseFleet(t.Context(), strings.Repeat("x", 501)); !errors.Is(err, lastcall.ErrConfig) {
		t.Errorf("a long reason gives %v", err)
	}
}

func TestFleetListsAProcessOnceUntilItStopsOrFallsSilent(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db)
		operator := remote(db, cfg)
		t.Run("while it runs", func(t *testing.T) {
			db.MustExec("CREATE TABLE others (id integer PRIMARY KEY)")
			other := sqltable.Config{Table: "others", Delete: true}
			a, b := start(t, db.DB, cfg, task.Config[sqltable.Row]{}), start(t, db.DB, other, task.Config[sqltable.Row]{Name: "other"})
			testenv.Eventually(t, "both tasks in one process", func() bool {
				listed := task.ListFleet(t.Context(), a.Task, b.Task).Processes
				return len(listed) == 1 && len(listed[0].Tasks) == 2
			})
			if p := waitListed(t, operator, 1).Processes[0]; p.PID != os.Getpid() || !p.Self || len(p.Tasks) != 1 || time.Since(p.LastSeen).Abs() > 40*time.Second {
				t.Errorf("listed as %+v", p)
			}
			if rows := db.Int("SELECT count(*) FROM lastcallsys_fleet"); rows != 1 {
				t.Errorf("two tasks have %d heartbeats, want one", rows)
			}
			must(t, a.PauseFleet(t.Context(), ""))
			if !a.Stats().Paused || b.Stats().Paused {
				t.Error("the pause should bind its own task, and no other")
			}
			db.MustExec("INSERT INTO lastcallsys_fleet SELECT kind, 'killed', at_ms - 41000, replace(detail, '\"id\":\"', '\"id\":\"x') FROM lastcallsys_fleet WHERE kind = 'process'")
			waitListed(t, operator, 1)
		})
		// On a busy machine the stop may have had no time to sign off.
		db.MustExec("UPDATE lastcallsys_fleet SET at_ms = at_ms - 41000")
		if fleet := waitListed(t, operator, 0); fleet.Tasks[0].Pause == nil {
			t.Error("the pause ended with the process")
		}
	})
}

func TestProcessThatStopsLeavesTheListAtOnce(t *testing.T) {
	faketime.Prepare(t)
	db := testenv.NewDB(t, testenv.SQLite)
	cfg := notes(db)
	synctest.Test(t, func(t *testing.T) { // in fake time, signing off takes none
		r := start(t, db.Reopen(t).DB, cfg, task.Config[sqltable.Row]{})
		waitListed(t, r.Task, 1)
	})
	if rows := db.Int("SELECT count(*) FROM lastcallsys_fleet"); rows != 0 {
		t.Errorf("%d heartbeats are left", rows)
	}
}

func TestTaskThatCannotReadThePausesYetClaimsNothing(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	cfg := notes(db, "held back")
	must(t, remote(db, cfg).PauseFleet(t.Context(), ""))
	var mended atomic.Bool
	pool := spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
		if strings.Contains(call.SQL, "lastcallsys_fleet") && !mended.Load() {
			return errors.New("invalid connection")
		}
		return call.Proceed()
	})
	r := start(t, pool, cfg, task.Config[sqltable.Row]{})
	testenv.Eventually(t, "the outage", func() bool { return strings.Contains(r.Stats().Outage, "paused across the fleet") })
	mended.Store(true)
	testenv.Eventually(t, "the pause", func() bool { return r.Stats().Paused })
	if calls := r.callsOf("1"); len(calls) > 0 {
		t.Error("a row was delivered during the pause")
	}
}

func TestHeartbeatThatHangsDelaysNeitherWorkNorTheStop(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	hanging, release := make(chan struct{}), make(chan struct{})
	hangs := sync.OnceFunc(func() { close(hanging) })
	pool := spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
		if strings.Contains(call.SQL, "lastcallsys_fleet\" SET at_ms") {
			hangs()
			<-release
		}
		return call.Proceed()
	})
	defer close(release)
	_, err := drain(t, task.Config[note]{Source: sqltable.New[note](pool, notes(db, "a")), Handle: func(context.Context, task.Item[note]) error {
		<-hanging
		return nil
	}})
	must(t, err)
}

// guestOf returns a new account that may use only the table notes, and its name.
func guestOf(t *testing.T, owner *testenv.DB) (_ *testenv.DB, user string) {
	user = testenv.Name()
	owner.MustExec(owner.Pick("", "CREATE USER "+user+" PASSWORD 'secret'", "CREATE USER "+user+" IDENTIFIED BY 'secret'"))
	t.Cleanup(func() {
		owner.MustExec(owner.Pick("", "DROP OWNED BY "+user, "DO 0"))
		owner.MustExec("DROP USER " + user)
	})
	owner.MustExec("GRANT SELECT, UPDATE ON notes TO " + user)
	address, _ := url.Parse(owner.URL)
	address.User = url.UserPassword(user, "secret")
	return testenv.Connect(t, owner.Kind, address), user
}

func TestAccountWithOnlyTheSideTableWorksInSilence(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, owner *testenv.DB) {
		cfg := notes(owner, "a", "b")
		must(t, open(t, owner, cfg).Close(t.Context())) // creates the side table
		db, user := guestOf(t, owner)
		owner.MustExec("CREATE INDEX pending ON notes (sent, id)")
		owner.MustExec("GRANT SELECT, INSERT, UPDATE, DELETE ON lastcall_notes TO " + user)

		var log strings.Builder
		table := sqltable.New[note](db.DB, cfg)
		tk := task.New(task.Config[note]{Name: "notes", Source: table, UntilEmpty: true, Handle: func(context.Context, task.Item[note]) error { return nil }})
		app := lastcall.New(lastcall.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		app.Add(tk)
		must(t, app.Run(t.Context()))
		if tk.Stats().Done != 2 || strings.Contains(log.String(), "fleet") {
			t.Errorf("%d rows done, with the log:\n%s", tk.Stats().Done, &log)
		}
		if err := tk.PauseFleet(t.Context(), ""); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "CREATE TABLE") {
			t.Errorf("the pause gives %v", err)
		}
		if why := task.ListFleet(t.Context(), tk).Tasks[0].Error; !strings.Contains(why, "GRANT") {
			t.Errorf("the list says %q", why)
		}

		script, err := table.DDL(t.Context(), "notes")
		must(t, err)
		for _, statement := range script {
			owner.MustExec(statement)
		}
		must(t, tk.PauseFleet(t.Context(), ""))
	}, testenv.Postgres, testenv.MySQL)
}

func TestFleetPauseOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	cfg := notes(db, "held back")
	operator := remote(db, cfg)
	must(t, operator.PauseFleet(t.Context(), ""))
	var down atomic.Bool
	var failedReads atomic.Int32
	pool := spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
		if !down.Load() || call.SQL == "" {
			return call.Proceed()
		}
		if strings.Contains(call.SQL, "kind = 'pause'") {
			failedReads.Add(1)
		}
		return errors.New("invalid connection")
	})
	r := start(t, pool, cfg, task.Config[sqltable.Row]{})
	testenv.Eventually(t, "the pause", func() bool { return r.Stats().Paused })
	down.Store(true)
	testenv.Eventually(t, "reads of the pauses that fail", func() bool { return failedReads.Load() > 3 || !r.Stats().Paused })
	if !r.Stats().Paused {
		t.Error("the outage lifted the pause")
	}
	down.Store(false)
	must(t, operator.ResumeFleet(t.Context()))
	r.waitDone(t, 1)
}
