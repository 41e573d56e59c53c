package systable_test

import (
	"errors"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/systable"
)

var notes = systable.Spec{
	Name: "notes",
	Columns: []systable.Column{
		{Name: "id", Type: dialect.SerialColumn},
		{Name: "task", Type: dialect.NameColumn},
		{Name: "body", Type: dialect.TextColumn, Nullable: true},
	},
	Key:     []string{"id"},
	Indexes: [][]string{{"task", "id"}},
}

func open(t *testing.T, db *testenv.DB, schema string) (*systable.Table, *conn.DB) {
	t.Helper()
	d, err := dialect.For(string(db.Kind))
	if err != nil {
		t.Fatal(err)
	}
	c := conn.Open(client.FromSQL(db.DB), d, 10*time.Second, "")
	t.Cleanup(c.Close)
	return notes.In(d, schema), c
}

func TestRacingStartsAllGetTheTable(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		schema := db.Pick("", "not_there_yet", db.Name)
		var starts sync.WaitGroup
		for range 4 {
			table, c := open(t, db.Reopen(t), schema)
			starts.Go(func() {
				if err := table.Ensure(t.Context(), c); err != nil {
					t.Error(err)
				}
			})
		}
		starts.Wait()
		table, _ := open(t, db, schema)
		db.MustExec("INSERT INTO " + table.Quoted + " (task) VALUES ('a'), ('A')")
		for _, statement := range table.DDL() {
			db.MustExec(statement)
		}
		if id := db.Int("SELECT sum(id) FROM " + table.Quoted + " WHERE task = 'A'"); id != 2 {
			t.Errorf("the ids of A add up to %d, want 2", id)
		}
	})
}

func TestPrivilegesCanBeAskedForAfterAPeerWasQuicker(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.MySQL)
	table, c := open(t, db, db.Name)
	err := table.Ensure(t.Context(), c)
	if err == nil {
		err = client.InTrial(t.Context(), c.Pool(), func(tx client.Tx) error {
			_, err := dialect.MySQL.Setup.MayCreate(t.Context(), tx, dialect.SideSpec{Quoted: table.Quoted})
			return err
		})
	}
	if err != nil {
		t.Error(err)
	}
}

func TestAnotherTableOfThatNameIsRefused(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	db.MustExec("CREATE TABLE lastcallsys_notes (id integer)")
	table, c := open(t, db, "")
	if err := table.Ensure(t.Context(), c); !errors.Is(err, systable.ErrUnusable) || !strings.Contains(err.Error(), "no column task") {
		t.Errorf("got %v", err)
	}
}

func TestTheErrorOfAnAccountWithoutPrivilegesHasTheStatementsThatMendIt(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, owner *testenv.DB) {
		user := testenv.Name()
		owner.MustExec(owner.Pick("", "CREATE USER "+user+" PASSWORD 'secret'", "CREATE USER "+user+" IDENTIFIED BY 'secret'"))
		t.Cleanup(func() {
			owner.MustExec(owner.Pick("", "DROP OWNED BY "+user, "DO 0"))
			owner.MustExec("DROP USER " + user)
		})
		owner.MustExec("CREATE TABLE work (id integer)")
		owner.MustExec("GRANT SELECT ON work TO " + user)
		address, _ := url.Parse(owner.URL)
		address.User = url.UserPassword(user, "secret")
		table, c := open(t, testenv.Connect(t, owner.Kind, address), owner.Pick("", "public", owner.Name))

		err := table.Ensure(t.Context(), c)
		if !errors.Is(err, systable.ErrUnusable) {
			t.Fatalf("got %v", err)
		}
		if script, err := table.Script(t.Context(), c.Pool()); err != nil || !strings.HasPrefix(script[len(script)-1], "GRANT") {
			t.Errorf("the script is %q, %v", script, err)
		}
		_, fix, _ := strings.Cut(err.Error(), ", or: ")
		for statement := range strings.SplitSeq(fix, "; ") {
			owner.MustExec(statement)
		}
		if err := table.Ensure(t.Context(), c); err != nil {
			t.Error(err)
		}
	}, testenv.Postgres, testenv.MySQL)
}

func TestTasksGetDistinctShortNames(t *testing.T) {
	t.Parallel()
	long, seen := strings.Repeat("x", 80), map[string]bool{}
	for _, task := range []string{"a_b", "a-b", "A_b", "é", "è", long, long + "y"} {
		name := systable.Spec{Name: systable.NameFor("notes", task)}.In(dialect.SQLite, "").Name
		if seen[name] || len(name) > dialect.MaxName {
			t.Errorf("%q gets %q", task, name)
		}
		seen[name] = true
	}
}
