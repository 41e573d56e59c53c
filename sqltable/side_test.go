package sqltable_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/internal/typewalk"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// newSchemaName returns a name that no schema has. On MySQL, where it would outlive db, it is dropped when the test ends.
func newSchemaName(t *testing.T, db *testenv.DB) string {
	name := testenv.Name()
	if db.Kind == testenv.MySQL {
		t.Cleanup(func() { db.MustExec("DROP DATABASE IF EXISTS " + name) })
	}
	return name
}

// tryStart opens a session as a task would, and closes it.
func tryStart(t *testing.T, db *testenv.DB, cfg sqltable.Config) error {
	session, err := vouched(t, sqltable.New[sqltable.Row](db.DB, cfg)).Open(t.Context(), task.OpenOptions{Task: "notes"})
	if err != nil {
		return err
	}
	return session.Close(t.Context())
}

func checkFaults(t *testing.T, db *testenv.DB, cfg sqltable.Config) error {
	_, err := sqltable.New[sqltable.Row](db.DB, cfg).Check(t.Context(), "notes")
	return err
}

// killAll leaves every pending row dead.
func killAll(t *testing.T, db *testenv.DB, cfg sqltable.Config) {
	t.Helper()
	refuse := func(context.Context, task.Item[note]) error { return task.Permanent(errors.New("refused")) }
	if tk, _ := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, cfg), Handle: refuse}); tk.Stats().Dead == 0 {
		t.Fatal("no row died")
	}
}

func deadRows(t *testing.T, db *testenv.DB, cfg sqltable.Config) []task.DeadItem {
	t.Helper()
	tk := task.New(task.Config[note]{Name: "notes", Source: sqltable.New[note](db.DB, cfg), Handle: func(context.Context, task.Item[note]) error { return nil }})
	dead, err := tk.Dead(t.Context(), 10)
	must(t, err)
	return dead
}

// runAll runs statements on one connection, as a person or a migration would.
func runAll(t *testing.T, db *testenv.DB, statements []string) {
	t.Helper()
	conn, err := db.Conn(t.Context())
	must(t, err)
	defer conn.Close()
	for _, statement := range strings.Split(strings.Join(statements, "; "), "; ") {
		if _, err := conn.ExecContext(t.Context(), statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

// runFix runs what a fault says to run, and nothing else.
func runFix(t *testing.T, db *testenv.DB, fault error) {
	t.Helper()
	_, fix, found := strings.Cut(fmt.Sprint(fault), "run: ")
	if !errors.Is(fault, lastcall.ErrConfig) || !found || strings.Contains(fix, "\n") {
		t.Fatalf("want a fault with a fix on one line, got %v", fault)
	}
	fix, _, _ = strings.Cut(fix, "; or ")
	runAll(t, db, []string{fix})
}

func script(t *testing.T, db *testenv.DB, cfg sqltable.Config) []string {
	t.Helper()
	statements, err := sqltable.New[sqltable.Row](db.DB, cfg).DDL(t.Context(), "notes")
	must(t, err)
	return statements
}

func TestTasksThatStartTogetherCreateTheSideSchema(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db)
		cfg.SideSchema = newSchemaName(t, db)
		must(t, checkFaults(t, db, cfg))
		if db.Int("SELECT count(*) FROM information_schema.schemata WHERE schema_name = ?", cfg.SideSchema) != 0 {
			t.Error("the check created the schema")
		}
		var starts sync.WaitGroup
		for i := range 4 {
			own, pool := cfg, db.Reopen(t)
			own.SideTable = fmt.Sprint("side", i/2)
			starts.Go(func() {
				if err := tryStart(t, pool, own); err != nil {
					t.Error(err)
				}
			})
		}
		starts.Wait()
		if n := db.Int("SELECT count(*) FROM information_schema.tables WHERE table_schema = ?", cfg.SideSchema); n != 2 {
			t.Errorf("the schema has %d tables", n)
		}
	}, testenv.Postgres, testenv.MySQL)
}

func TestASideTableIsNotLeftBehindInAnotherSchema(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "dead")
		killAll(t, db, cfg)
		dead := deadRows(t, db, cfg)
		for _, cfg.SideSchema = range []string{newSchemaName(t, db), newSchemaName(t, db), ""} {
			refusal := tryStart(t, db, cfg)
			wantFaults(t, refusal, "would start without them")
			runFix(t, db, refusal)
			must(t, tryStart(t, db, cfg))
			if now := deadRows(t, db, cfg); len(now) != 1 || now[0].ID != dead[0].ID {
				t.Fatalf("after the move to %q the dead rows are %+v, and were %+v", cfg.SideSchema, now, dead)
			}
		}

		// Creating a second one by hand is no way round it.
		cfg.SideSchema = newSchemaName(t, db)
		other := cfg
		other.SideTable = "renamed"
		runAll(t, db, []string{strings.ReplaceAll(strings.Join(script(t, db, other), "; "), "renamed", "lastcall_notes")})
		wantFaults(t, tryStart(t, db, cfg), "still holds delivery ids")
		db.MustExec("DELETE FROM lastcall_notes")
		must(t, tryStart(t, db, cfg))
	}, testenv.Postgres, testenv.MySQL)
}

func TestTenantsWithTheSameTableDoNotShareASideTable(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		tenant := func(sideSchema string) sqltable.Config {
			name := newSchemaName(t, db)
			db.MustExec("CREATE SCHEMA " + name)
			db.MustExec("CREATE TABLE " + name + ".notes (id integer PRIMARY KEY)")
			return sqltable.Config{Table: name + ".notes", Delete: true, SideSchema: sideSchema}
		}
		shared := newSchemaName(t, db)
		for _, sideSchema := range []string{"", shared, "", newSchemaName(t, db)} {
			must(t, tryStart(t, db, tenant(sideSchema)))
		}
		wantFaults(t, tryStart(t, db, tenant(shared)), "belongs to the table notes in")
	}, testenv.Postgres, testenv.MySQL)
}

func TestFaultsOfSideSchema(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db)
		cfg.SideSchema = "a.b"
		wantFaults(t, tryStart(t, db, cfg), "is not a schema's name")
		cfg.SideSchema, cfg.SideTable = "lastcall", db.Pick("side", "other.side", "other.side")
		wantFaults(t, tryStart(t, db, cfg), db.Pick("SQLite has no schemas", "names another schema", "names another schema"))
	})
}

func TestASideTableThatLostItsCommentIsMendedAsPrinted(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "dead")
		cfg.OrderedBy = "g"
		killAll(t, db, cfg)
		dead := deadRows(t, db, cfg)
		for _, mend := range []func(refusal error){
			func(refusal error) { runFix(t, db, refusal) },
			func(error) { runAll(t, db, slices.Repeat(script(t, db, cfg), 2)) },
		} {
			runAll(t, db, []string{db.Pick(
				"CREATE TABLE restored AS SELECT * FROM lastcall_notes; DROP TABLE lastcall_notes; ALTER TABLE restored RENAME TO lastcall_notes",
				"COMMENT ON TABLE lastcall_notes IS NULL", "ALTER TABLE lastcall_notes COMMENT = ''")})
			refusal := tryStart(t, db, cfg)
			wantFaults(t, refusal, "lacks the comment")
			mend(refusal)
			must(t, tryStart(t, db, cfg))
			if now := deadRows(t, db, cfg); !slices.Equal(now, dead) {
				t.Errorf("the dead rows are %+v, and were %+v", now, dead)
			}
		}

		cfg.SideTable = "notes"
		if err := tryStart(t, db, cfg); err == nil || strings.Contains(err.Error(), "run: ") {
			t.Errorf("want a refusal that does not offer to make the user's table a side table, got %v", err)
		}
	})
}

func TestTheDDLIsSafeToRunTwiceAndLeavesNothingToAdvise(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "a")
		cfg.Pending, cfg.OrderedBy = "sent = 0 AND coalesce(result, '') = ''", "g"
		if db.Kind != testenv.SQLite {
			cfg.SideSchema = newSchemaName(t, db)
		}
		first := script(t, db, cfg)
		runAll(t, db, slices.Repeat(first, 2))
		found, err := sqltable.New[note](db.DB, cfg).Check(t.Context(), "notes")
		if must(t, err); !found.SideTableExists || len(found.Advice) > 0 {
			t.Errorf("the side table exists: %v; advice: %q", found.SideTableExists, found.Advice)
		}

		// The same holds for a table that an earlier release made.
		db.MustExec("DROP TABLE " + found.SideTable)
		must(t, tryStart(t, db, cfg))
		db.MustExec("ALTER TABLE " + found.SideTable + " DROP COLUMN shape")
		runAll(t, db, slices.Repeat(script(t, db, cfg), 2))
		if db.Kind != testenv.SQLite {
			db.MustExec("SELECT shape FROM " + found.SideTable)
		}
		if db.Kind == testenv.Postgres && db.Int("SELECT count(*) FROM pg_indexes WHERE schemaname = ? AND tablename = 'lastcall_notes'", cfg.SideSchema) != 3 {
			t.Error("the script added indexes to those that the task had made")
		}
	})
}

// restricted returns a pool whose account may read and mark notes, and nothing else.
func restricted(t *testing.T, db *testenv.DB) *testenv.DB {
	u, err := url.Parse(db.URL)
	must(t, err)
	name := testenv.Name()
	u.User = url.UserPassword(name, "secret")
	db.MustExec("CREATE USER " + name + db.Pick("", " PASSWORD", " IDENTIFIED BY") + " 'secret'")
	t.Cleanup(func() {
		db.MustExec(db.Pick("", "DROP OWNED BY "+name+" CASCADE; ", "") + "DROP USER " + name)
	})
	db.MustExec("GRANT SELECT, UPDATE ON notes TO " + name)
	if db.Kind == testenv.Postgres {
		db.MustExec("REVOKE CREATE ON SCHEMA public FROM PUBLIC") // before version 15 everyone has it
	}
	return testenv.Connect(t, db.Kind, u)
}

func TestCheckRefusesAnAccountThatCannotCreateTheSideTable(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db)
		for i, sideSchema := range []string{"", "", newSchemaName(t, db), newSchemaName(t, db)} {
			account := restricted(t, db)
			cfg.SideSchema, cfg.SideTable = sideSchema, fmt.Sprint("side", i)
			refusal := checkFaults(t, account, cfg)
			wantFaults(t, refusal, "cannot be created by this account")
			if byScript := i%2 == 1; byScript {
				runAll(t, db, script(t, account, cfg))
			} else {
				runFix(t, db, refusal)
			}
			must(t, checkFaults(t, account, cfg))
			must(t, tryStart(t, account, cfg))
		}
	}, testenv.Postgres, testenv.MySQL)
}

// vouched tests half of this for every table that a test runs. These are the tables that a task cannot start on, and those that come close.
func TestCheckPassesExactlyWhatATaskStartsOn(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		type table struct {
			columns, before string
			cfg             sqltable.Config
		}
		const plain = "id integer PRIMARY KEY"
		byID, byBoth := sqltable.Config{Key: []string{"id"}}, sqltable.Config{Key: []string{"id", "k"}}
		tables := append([]table{{columns: plain, cfg: sqltable.Config{SideTable: "nowhere.side"}}}, map[testenv.Kind][]table{
			testenv.SQLite: {
				{columns: plain, cfg: sqltable.Config{SideTable: "sqlite_side"}},
				{plain, "CREATE INDEX taken ON t0 (id)", sqltable.Config{SideTable: "taken"}},
				{plain, "CREATE TABLE near_due (id)", sqltable.Config{SideTable: "near"}},
			},
			testenv.Postgres: {
				{columns: plain, cfg: sqltable.Config{SideSchema: "pg_side"}},
				{plain, "CREATE TYPE taken AS ENUM ()", sqltable.Config{SideTable: "taken"}},
			},
			testenv.MySQL: {
				{columns: "id text, PRIMARY KEY (id(20))"},
				{columns: "id varchar(1000) CHARSET utf8mb4, PRIMARY KEY (id(20))"},
				{columns: "id varchar(768) CHARSET utf8mb4 PRIMARY KEY"},
				{columns: plain + ", k varchar(767) CHARSET utf8mb4", cfg: byBoth},
				{columns: plain + ", k varchar(768) CHARSET utf8mb4", cfg: byBoth},
			},
		}[db.Kind]...)
		if db.Kind == testenv.MySQL && strings.Contains(db.Strings("SELECT version()")[0], "MariaDB") {
			tables = append(tables, table{columns: "id varchar(1000) CHARSET utf8mb4 NOT NULL UNIQUE", cfg: byID})
		}
		for _, typ := range typewalk.Types(t, db) {
			if isArray := strings.HasSuffix(typ.SQL, "[]"); !typewalk.CanBeKey(db, typ) && (!isArray || typ.SQL == "int4[]") {
				tables = append(tables, table{columns: plain + ", k " + typ.SQL, cfg: byBoth})
			}
		}

		if !testenv.Soak() {
			tables = tables[:min(len(tables), 12)]
		}

		for i, test := range tables {
			cfg := test.cfg
			cfg.Table, cfg.Delete = fmt.Sprint("t", i), true
			if cfg.SideTable == "" {
				cfg.SideTable = cfg.Table + "_side"
			}
			db.MustExec("CREATE TABLE " + cfg.Table + " (" + test.columns + ")")
			if test.before != "" {
				db.MustExec(test.before)
			}
			checked := checkFaults(t, db, cfg)
			if started := tryStart(t, db, cfg); (checked == nil) != (started == nil) || checked != nil && !errors.Is(checked, lastcall.ErrConfig) {
				t.Errorf("%s, side table %s:\ncheck: %v\nstart: %v", test.columns, cfg.SideTable, checked, started)
			}
		}
	})
}
