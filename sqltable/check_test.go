package sqltable_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

func wantFaults(t *testing.T, err error, faults ...string) {
	t.Helper()
	for _, fault := range faults {
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), fault) {
			t.Errorf("no fault %q in:\n%v", fault, err)
		}
	}
}

func TestCheckListsEveryFault(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		notes(db, "a")
		table := sqltable.New[sqltable.Row](db.DB, sqltable.Config{
			Table: "notes", Key: []string{"v"}, Pending: "snet = 0", Done: "sent = = 1", Failed: "result = :error",
			Sort: "id; DROP TABLE notes", Version: "rev", Columns: []string{"bdoy"}, JSON: []string{"doc"}, Lease: time.Millisecond,
		})
		table.SQL("UPDATE nowhere SET a = 1", "SELECT :nothing")
		_, err := table.Check(t.Context(), "notes")
		wantFaults(t, err, "Key: v is not unique", "CREATE UNIQUE INDEX", "Pending: ", "Done: ", "Failed: :error", "Sort: ", "Version: ", "Columns: ", "JSON: ", "Lease: ", "SQL[0]: ", "SQL[1]: :nothing")

		_, err = sqltable.New[note](db.DB, sqltable.Config{Table: "notse", Delete: true}).Check(t.Context(), "notes")
		wantFaults(t, err, "Table: there is no table")
	})
}

func TestCheckChangesNothingAndItsAdviceWorks(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "a", "b")
		cfg.OrderedBy, cfg.Created = "g", "v"
		table := sqltable.New[note](db.DB, cfg)
		found, err := table.Check(t.Context(), "notes")
		if must(t, err); found.SideTableExists || found.Backlog.Pending != 2 || found.Backlog.Oldest.Unix() != 1 || found.Sample.Value.Body != "a" || len(found.Advice) != 2 {
			t.Fatalf("%+v", found)
		}
		for _, advice := range found.Advice {
			_, statement, _ := strings.Cut(advice, "run: ")
			db.MustExec(statement)
		}
		for _, statement := range found.SideTableDDL {
			db.MustExec(statement)
		}
		if found, err = table.Check(t.Context(), "notes"); err != nil || !found.SideTableExists || len(found.Advice) > 0 {
			t.Errorf("%+v, %v", found, err)
		}
		if found, err = table.Check(t.Context(), "Renamed task"); err != nil || len(found.OtherSideTables) != 1 {
			t.Errorf("%+v, %v", found, err)
		}

		cfg.OrderedBy = ""
		_, err = sqltable.New[note](db.DB, cfg).Check(t.Context(), "notes")
		wantFaults(t, err, `was made for ordered_by "g"`)
		cfg.SideTable = "notes"
		_, err = sqltable.New[note](db.DB, cfg).Check(t.Context(), "notes")
		wantFaults(t, err, "lacks the comment")
	})
}

func TestCheckTellsOfSQLiteStatisticsThatTheTableOutgrew(t *testing.T) {
	db := testenv.NewDB(t, testenv.SQLite)
	table := sqltable.New[note](db.DB, notes(db, "a"))
	db.MustExec("CREATE INDEX unsent ON notes (id) WHERE sent = 0")
	grow := func(rows int) {
		db.MustExec("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) INSERT INTO notes (sent) SELECT 1 FROM n", rows)
	}
	advice := func(when string, want int) []string {
		t.Helper()
		found, err := table.Check(t.Context(), "notes")
		if must(t, err); len(found.Advice) != want {
			t.Fatalf("%s: %q", when, found.Advice)
		}
		return found.Advice
	}
	advice("without statistics", 0)
	db.MustExec("ANALYZE")
	grow(100)
	advice("while a scan costs little", 0)
	grow(5000)
	_, statement, _ := strings.Cut(advice("with 5,000 rows taken for one", 1)[0], "run: ")
	db.MustExec(statement)
	advice("after "+statement, 0)
	db.MustExec("DELETE FROM sqlite_stat1; ANALYZE unsent")
	advice("with statistics of the partial index alone", 0)
}

func TestCheckSamplesNoDeadRow(t *testing.T) {
	db := testenv.NewDB(t, testenv.SQLite)
	cfg := notes(db, "dead", "alive")
	session := open(t, db, cfg)
	must(t, settle(t, session, claim(t, session, 1)[0], task.Dead, errors.New("no")))
	found, err := sqltable.New[note](db.DB, cfg).Check(t.Context(), "notes")
	if must(t, err); found.Sample.Value.Body != "alive" {
		t.Errorf("sampled %+v", found.Sample)
	}
}

func TestMySQLWithoutAutocommitIsRefused(t *testing.T) {
	db := testenv.NewDB(t, testenv.MySQL)
	cfg := notes(db, "a")
	db.SetMaxOpenConns(1)
	db.MustExec("SET autocommit = 0")
	_, err := sqltable.New[note](db.DB, cfg).Check(t.Context(), "notes")
	wantFaults(t, err, "autocommit=1")
}

func TestTwoTasksOnOneTableNeedTheirOwnMarks(t *testing.T) {
	db := testenv.NewDB(t, testenv.SQLite)
	cfg := notes(db)
	open(t, db, cfg)
	for fault, other := range map[string]sqltable.Config{"Pending: ": cfg, "Delete: ": {Table: "notes", Delete: true}} {
		_, err := sqltable.New[note](db.DB, other).Open(t.Context(), task.OpenOptions{Task: "other"})
		wantFaults(t, err, fault)
	}
}

func TestMySQLBitsAndFloats(t *testing.T) {
	db := testenv.NewDB(t, testenv.MySQL)
	db.MustExec("CREATE TABLE flags (id integer PRIMARY KEY, ratio float NOT NULL UNIQUE, flag bit(1))")
	db.MustExec("INSERT INTO flags VALUES (1, 0.1, 1)")
	found, err := sqltable.New[sqltable.Row](db.DB, sqltable.Config{Table: "flags", Delete: true}).Check(t.Context(), "flags")
	must(t, err)
	if flag, _ := found.Sample.Value.Value("flag"); flag != true {
		t.Errorf("flag = %v", flag)
	}
	_, err = sqltable.New[sqltable.Row](db.DB, sqltable.Config{Table: "flags", Key: []string{"ratio"}, Delete: true}).Check(t.Context(), "flags")
	wantFaults(t, err, "does not compare exactly")
}

func TestRowsMapToJSON(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		db.MustExec(db.Pick(
			`CREATE TABLE "Odd Name" (k blob PRIMARY KEY, "to" text, big integer, price decimal(6,2), ratio real, doc json, txt text, at datetime, day date, nothing_ text)`,
			`CREATE TABLE "Odd Name" (k bytea PRIMARY KEY, "to" text, big bigint, price numeric(6,2), ratio float8, doc jsonb, txt text, at timestamptz, day date, nothing_ text)`,
			"CREATE TABLE `Odd Name` (k binary(2) PRIMARY KEY, `to` text, big bigint, price decimal(6,2), ratio float, doc json, txt text, at datetime(3), day date, nothing_ text)"))
		db.MustExec("INSERT INTO "+db.Pick(`"Odd Name"`, `"Odd Name"`, "`Odd Name`")+` VALUES (?, 'ü<"', 9007199254740993, 12.25, 0.1, '{"a": [1]}', '[2]', `+
			db.Pick("'2024-02-03 04:05:06.5'", "'2024-02-03 05:05:06.5+01'", "'2024-02-03 04:05:06.5'")+", '2024-02-03', NULL)", []byte{0, 0xff})
		var got string
		source := sqltable.New[sqltable.Row](db.DB, sqltable.Config{Table: `"Odd Name"`, Delete: true, JSON: []string{"txt"}})
		_, err := drain(t, task.Config[sqltable.Row]{Source: source, Attempts: 1, Handle: func(_ context.Context, it task.Item[sqltable.Row]) error {
			text, err := it.Value.MarshalJSON()
			to, _ := it.Value.Bytes("to")
			got = fmt.Sprintf("%s %s %v", text, to, json.Valid(text))
			return err
		}})
		const want = `{"k":"AP8=","to":"ü<\"","big":9007199254740993,"price":"12.25","ratio":0.1,"doc":{"a":[1]},"txt":[2],` +
			`"at":"2024-02-03T04:05:06.5Z","day":"2024-02-03","nothing_":null} ü<" true`
		if must(t, err); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	})
}

// A key that does not survive the trip through Go would leave its row claimed for ever.
func TestKeysOfEveryType(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		keys := map[testenv.Kind]map[string]string{
			testenv.SQLite:   {"datetime": "('2024-02-03T04:05:06Z'), ('2024-02-03 04:05:06')", "": "(1), ('1'), (1.5), (x'31')", "text COLLATE NOCASE": "('a'), ('B'), ('')", "integer": "(-9223372036854775808), (9223372036854775807)"},
			testenv.Postgres: {"uuid": "(gen_random_uuid()), (gen_random_uuid())", "timestamptz": "(now()), (now() + '1 us')", "numeric": "(10), (9.50)", `text COLLATE "C"`: `('NULL'), ('\'), (' '), ('')`, "char(5)": "('a'), ('b')"},
			testenv.MySQL:    {"bigint unsigned": "(1), (18446744073709551614), (18446744073709551615)", "datetime(6)": "('2024-02-03 04:05:06.000001'), ('2024-02-03 04:05:06.000002')", "decimal(25,0)": "(1234567890123456789012341), (1234567890123456789012342)", "varchar(9) CHARSET latin1": "('é'), ('b')", "enum('z','a')": "('z'), ('a')"},
		}[db.Kind]
		n := 0
		for kind, values := range keys {
			n++
			name := fmt.Sprint("keys", n)
			db.MustExec("CREATE TABLE " + name + " (k " + kind + " PRIMARY KEY)")
			db.MustExec("INSERT INTO " + name + " VALUES " + values)
			rows := db.Int("SELECT count(*) FROM " + name)
			source := sqltable.New[struct{}](db.DB, sqltable.Config{Table: name, Delete: true, SideTable: name + "_side"})
			tk, err := drain(t, task.Config[struct{}]{Source: source, Workers: 2, Handle: func(ctx context.Context, it task.Item[struct{}]) error {
				wantRunning(ctx, t, source, it)
				return map[int]error{1: errors.New("so that the key is read from the side table too")}[it.Attempt]
			}})
			if err != nil || tk.Stats().Done != int64(rows) || db.Int("SELECT count(*) FROM "+name) != 0 {
				t.Errorf("%s: %v, %+v", kind, err, tk.Stats())
			}
		}
	})
}

func TestTheAdvisedIndexHasADueTimeAfterTheMark(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		db.MustExec("CREATE TABLE mail (id integer PRIMARY KEY, send_at date, sent integer, cancelled integer)")
		cfg := sqltable.Config{Table: "mail", Pending: "sent = 0 AND (send_at IS NULL OR send_at <= CURRENT_DATE) AND cancelled IS NULL", Done: "sent = 1"}
		found, err := sqltable.New[sqltable.Row](db.DB, cfg).Check(t.Context(), "mail")
		must(t, err)
		advice := strings.NewReplacer(`"`, "", "`", "").Replace(strings.Join(found.Advice, "\n"))
		if want := "(sent, cancelled, send_at, id)"; !strings.Contains(advice, want) {
			t.Errorf("no index on %s is in %q", want, advice)
		}
	})
}

func TestTheAdvisedIndexesFollowTheSortAndEndTheAdvice(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db)
		cfg.PartitionBy, cfg.Sort = "g", "v desc"
		table := sqltable.New[note](db.DB, cfg)
		// They are made last to first, to show that the index by partition does not stand in for the other.
		for _, columns := range []string{"g, v DESC, id)", "v DESC, id)"} {
			found, err := table.Check(t.Context(), "notes")
			must(t, err)
			notes := slices.DeleteFunc(found.AdviceDetails, func(n sqltable.AdviceDetail) bool { return n.Kind != sqltable.AdviceIndex })
			if len(notes) == 0 {
				t.Fatalf("no index on %s is advised", columns)
			}
			fix := notes[len(notes)-1].Fix[0]
			if !strings.Contains(strings.NewReplacer(`"`, "", "`", "").Replace(fix), columns) {
				t.Errorf("%s is not on %s", fix, columns)
			}
			db.MustExec(fix)
		}
		found, err := table.Check(t.Context(), "notes")
		if must(t, err); slices.ContainsFunc(found.Advice, func(advice string) bool { return strings.Contains(advice, "CREATE INDEX") }) {
			t.Errorf("still advised: %q", found.Advice)
		}

		cfg.PartitionBy = "customer"
		_, err = sqltable.New[note](db.DB, cfg).Check(t.Context(), "notes")
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), "PartitionBy") {
			t.Errorf("a column that does not exist gives %v", err)
		}
	})
}
