package sqltable_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/internal/typewalk"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// withOptions returns another pool on db, whose connections have these options as well.
func withOptions(t *testing.T, db *testenv.DB, options string) *testenv.DB {
	t.Helper()
	other := *db
	if options != "" {
		other.DSN += "&" + options
	}
	return other.Reopen(t)
}

// inEncoding returns a Postgres database of that encoding. Its pool speaks UTF-8; plain is what a program gets that asks for nothing.
func inEncoding(t *testing.T, encoding string) (db, plain *testenv.DB) {
	t.Helper()
	plain = testenv.NewEncodedDB(t, encoding)
	return withOptions(t, plain, "client_encoding=UTF8"), plain
}

// A visit is the options of a connection through which every type is read and bound.
type visit struct {
	options string
	// expressions delivers each column as an expression, whose type the catalogue does not have.
	expressions bool
}

func TestEveryTypeArrivesAsDocumentedAndBindsBackUnchanged(t *testing.T) {
	t.Parallel()
	mode := func(modes string) string { return "sql_mode=" + url.QueryEscape("'ALLOW_INVALID_DATES,"+modes+"'") }
	strict := mode("STRICT_ALL_TABLES")
	visits := map[testenv.Kind][]visit{
		testenv.SQLite: {{}},
		testenv.Postgres: {
			{}, {expressions: true}, {options: "default_query_exec_mode=simple_protocol&client_encoding=UTF8"},
			{options: "timezone=Asia/Kolkata&DateStyle=SQL,DMY&bytea_output=escape"},
			{options: "timezone=America/St_Johns&client_encoding=LATIN1"},
		},
		testenv.MySQL: {
			{options: strict}, {options: strict + "&time_zone=%27-03:30%27", expressions: true},
			{options: strict + "&parseTime=false&time_zone=%27%2B02:00%27"},
			{options: mode("ANSI,NO_BACKSLASH_ESCAPES") + "&interpolateParams=true&time_zone=%27%2B02:00%27"},
			{options: strict + "&charset=latin1&sql_quote_show_create=0"},
			{options: strict + "&charset=utf8&parseTime=false&interpolateParams=true"},
		},
	}
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		types := fillWithEveryType(t, db)
		for _, v := range visits[db.Kind] {
			t.Run(fmt.Sprint(v), func(t *testing.T) { v.check(t, db, withOptions(t, db, v.options), types) })
		}
	})
	t.Run("LATIN1", func(t *testing.T) {
		t.Parallel()
		db, plain := inEncoding(t, "LATIN1")
		visit{}.check(t, db, plain, fillWithEveryType(t, db))
	})
}

// fillWithEveryType makes the tables samples and copies, with a column cN for each type. Row i of samples has each type's ith sample.
func fillWithEveryType(t *testing.T, db *testenv.DB) []typewalk.Type {
	t.Helper()
	types := typewalk.Types(t, db)
	columns, rows := "id integer PRIMARY KEY, sent integer", 0
	for i, typ := range types {
		columns += fmt.Sprintf(", c%d %s", i, typ.SQL)
		rows = max(rows, len(typ.Samples)+1)
	}
	db.MustExec("CREATE TABLE samples (" + columns + ")")
	db.MustExec("CREATE TABLE copies (" + columns + ")")
	for row := range rows {
		values := fmt.Sprint(row, ", 0")
		for _, typ := range types {
			values += ", " + sampleOf(typ, row).SQL
		}
		typewalk.Insert(t, db, "INSERT INTO samples VALUES ("+values+")")
	}
	return types
}

func sampleOf(typ typewalk.Type, row int) typewalk.Sample {
	if row < len(typ.Samples) {
		return typ.Samples[row]
	}
	return typewalk.Sample{SQL: "NULL", JSON: "null"}
}

func (v visit) check(t *testing.T, db, through *testenv.DB, types []typewalk.Type) {
	db.MustExec("UPDATE samples SET sent = 0")
	db.MustExec("DELETE FROM copies")
	cfg, params := sqltable.Config{Table: "samples", Pending: "sent = 0", Done: "sent = 1"}, ":id, 0"
	for i, typ := range types {
		name := fmt.Sprint("c", i)
		params += ", :" + name
		// MySQL does not tell the width of an expression's bits, nor MariaDB that it is JSON.
		if untold := db.Kind == testenv.MySQL && (typ.SQL == "bit(1)" || typ.SQL == "json"); v.expressions && !untold {
			cfg.Select = append(cfg.Select, sqltable.Expr{Name: name, SQL: "(" + name + ")"})
		} else {
			cfg.Select = append(cfg.Select, sqltable.Expr{Name: name, SQL: name})
		}
	}
	table := sqltable.New[sqltable.Row](through.DB, cfg)
	copyRow := table.SQL("INSERT INTO copies VALUES (" + params + ")")
	_, err := drain(t, task.Config[sqltable.Row]{Source: table, Attempts: 1, Handle: func(ctx context.Context, it task.Item[sqltable.Row]) error {
		text, err := it.Value.MarshalJSON()
		var got map[string]json.RawMessage
		if err := errors.Join(err, json.Unmarshal(text, &got)); err != nil {
			return err
		}
		for i, typ := range types {
			if want := sampleOf(typ, int(it.Key[0]-'0')); string(got[fmt.Sprint("c", i)]) != want.JSON {
				t.Errorf("%s %s arrived as %s, want %s", typ.SQL, want.SQL, got[fmt.Sprint("c", i)], want.JSON)
			}
		}
		return copyRow(ctx, it)
	}})
	must(t, err)

	var differences []string
	for i, typ := range types {
		exact := db.Pick("quote(%s)", "%s::text", "hex(%s)")
		if db.Kind == testenv.MySQL && (strings.HasPrefix(typ.SQL, "float") || typ.SQL == "double" || strings.HasPrefix(typ.SQL, "decimal")) {
			exact = "%s"
		}
		same := fmt.Sprintf(exact+db.Pick(" IS ", " IS NOT DISTINCT FROM ", " <=> ")+exact, fmt.Sprint("s.c", i), fmt.Sprint("c.c", i))
		differences = append(differences, fmt.Sprintf("CASE WHEN %s THEN '' ELSE 'c%d' END", same, i))
	}
	query := "SELECT " + strings.Join(differences, " || ")
	if db.Kind == testenv.MySQL {
		query = "SELECT concat(" + strings.Join(differences, ", ") + ")"
	}
	for row, changed := range db.Strings(query + " FROM samples s LEFT JOIN copies c ON c.id = s.id ORDER BY s.id") {
		for i, typ := range types {
			if strings.Contains(changed+"c", fmt.Sprint("c", i, "c")) {
				t.Errorf("%s %s did not bind back unchanged", typ.SQL, sampleOf(typ, row).SQL)
			}
		}
	}
}

// A row that its key does not find again would be claimed, or delivered, for ever.
func TestEveryTypeWorksInAKeyOfSeveralColumns(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		through := withOptions(t, db, db.Pick("", "", "sql_mode=ALLOW_INVALID_DATES"))
		types := slices.DeleteFunc(slices.Clone(typewalk.Types(t, db)), func(typ typewalk.Type) bool { return !typewalk.CanBeKey(db, typ) })
		for group := range slices.Chunk(types, 12) {
			const rows = 8
			name, columns, key := testenv.Name(), "id integer PRIMARY KEY", []string{"id"}
			for i, typ := range group {
				columns += fmt.Sprintf(", c%d %s", i, typ.SQL)
				key = append(key, fmt.Sprint("c", i))
			}
			db.MustExec("CREATE TABLE " + name + " (" + columns + ")")
			for row := range rows {
				values := fmt.Sprint(row)
				for _, typ := range group {
					values += ", " + typ.Samples[row%len(typ.Samples)].SQL
				}
				typewalk.Insert(t, db, "INSERT INTO "+name+" VALUES ("+values+")")
			}
			source := sqltable.New[struct{}](through.DB, sqltable.Config{Table: name, Key: key, Delete: true, SideTable: name + "_side"})
			tk, err := drain(t, task.Config[struct{}]{Source: source, BatchSize: rows, HandleBatch: func(ctx context.Context, items []task.Item[struct{}]) error {
				// Ranges and the like bring so many commas that such a key is refused.
				if strings.Count(items[0].Key, ",") < len(key)+2 {
					wantRunning(ctx, t, source, items[0])
				}
				return nil
			}})
			if err != nil || tk.Stats().Done != rows {
				t.Errorf("%s: %v, with %d rows done", columns, err, tk.Stats().Done)
			}
		}
	})
}

// firstRow returns the JSON of the first pending row.
func firstRow(t *testing.T, db *testenv.DB, cfg sqltable.Config) string {
	t.Helper()
	found, err := sqltable.New[sqltable.Row](db.DB, cfg).Check(t.Context(), "notes")
	if must(t, err); found.Sample == nil {
		t.Fatalf("no row is pending: %q", found.Advice)
	}
	text, err := found.Sample.Value.MarshalJSON()
	must(t, err)
	return string(text)
}

func TestTheDriversZoneAppliesOnlyToTimesWithoutOne(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.MySQL)
	db.MustExec("CREATE TABLE times (id integer PRIMARY KEY, wall datetime, instant timestamp NULL, day date)")
	typewalk.Insert(t, db, "INSERT INTO times VALUES (1, '2024-02-03 09:00:00', '2024-02-03 09:00:00', '2024-02-03')")
	got := firstRow(t, withOptions(t, db, "loc=Asia%2FTokyo"), sqltable.Config{Table: "times", Delete: true})
	if want := `{"id":1,"wall":"2024-02-03T00:00:00Z","instant":"2024-02-03T09:00:00Z","day":"2024-02-03"}`; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestAnArrayListedAsJSONIsLeftAsPostgresWritesIt(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	db.MustExec(`CREATE TYPE pair AS (n integer, s text); CREATE TABLE lists (id integer PRIMARY KEY, pairs pair[], prices numeric[]);
		INSERT INTO lists VALUES (1, '{"(1,a)"}', '{1.10}')`)
	got := firstRow(t, db, sqltable.Config{Table: "lists", Delete: true, JSON: []string{"pairs", "prices"}})
	if want := `{"id":1,"pairs":[{"n":1,"s":"a"}],"prices":[1.10]}`; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestTheConfigsSQLMeansTheSameInAnotherEncoding(t *testing.T) {
	t.Parallel()
	db, plain := inEncoding(t, "LATIN1")
	db.MustExec(`CREATE TABLE notes (id text PRIMARY KEY, "prénom" text, état text, result varchar(6)); INSERT INTO notes VALUES ('clé', 'Zoë', 'prêt\', NULL)`)
	cfg := sqltable.Config{Table: "notes", Columns: []string{"id", "prénom"},
		Pending: `état = 'prêt\' AND "prénom" = E'Zoë' AND id = $x$clé$x$`, Done: "état = 'envoyé', result = :lastcall_response"}
	if got, want := firstRow(t, plain, cfg), `{"id":"clé","prénom":"Zoë"}`; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
	for _, through := range []*testenv.DB{plain, db} {
		db.MustExec(`UPDATE notes SET état = 'prêt\', result = NULL`)
		answer(t, sqltable.New[sqltable.Row](through.DB, cfg), "é€🙂ñ and more", nil)
		if got := db.Strings("SELECT état || ' ' || result FROM notes")[0]; got != "envoyé é??ñ a" {
			t.Errorf("the mark stored %q", got)
		}
	}
}

// answer works off a table of one row, which must be handled once. Its handler gets a response, and then fails, or runs the handlers.
func answer(t *testing.T, table *sqltable.Table[sqltable.Row], response string, failure error, then ...func(context.Context, task.Item[sqltable.Row]) error) {
	t.Helper()
	calls := 0
	_, err := drain(t, task.Config[sqltable.Row]{Source: table, Attempts: 2, Handle: func(ctx context.Context, it task.Item[sqltable.Row]) error {
		calls++
		sqltable.SetResponse(it, 200, []byte(response))
		for _, handle := range then {
			return handle(ctx, it)
		}
		return failure
	}})
	if calls != 1 || err != nil && failure == nil {
		t.Errorf("the row was handled %d times, and the task ended with %v", calls, err)
	}
}

func TestAResponseOrAnErrorIsCutToFitItsColumn(t *testing.T) {
	t.Parallel()
	long := "é🙂" + strings.Repeat("ü", 300) + "end"
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		type test struct{ column, value, want string }
		tests := []test{
			{"varchar(3)", ":text", "é🙂ü"},
			{"char(3)", "coalesce(:text, 'a, b')", "é🙂ü"},
			{"varchar(6)", "concat('got ', :text)", "got é🙂"},
			{"varchar(3)", "CASE WHEN :text LIKE '%end' THEN 'yes' ELSE 'no' END", "yes"},
			{"text", ":text", long},
		}
		if db.Kind == testenv.MySQL {
			tests = append(tests, test{"tinytext", ":text", "é🙂" + strings.Repeat("ü", 124)}, test{"varbinary(7)", ":text", "é🙂"},
				test{"varchar(3) CHARSET latin1", ":text", "é?ü"}, test{"varchar(3) CHARSET utf8mb3", "concat(:text)", "é?ü"})
		}
		columns, clause := "", "sent = 1"
		for i, test := range tests {
			columns += fmt.Sprintf(", c%d %s", i, test.column)
			clause += fmt.Sprintf(", c%d = %s", i, test.value)
		}
		db.MustExec("CREATE TABLE notes (id integer PRIMARY KEY, sent integer" + columns + ")" + db.Pick("", "", " CHARSET utf8mb4"))
		response := strings.ReplaceAll(clause, ":text", ":lastcall_response")
		cfg := sqltable.Config{Table: "notes", Pending: "sent = 0", Done: response, Failed: strings.ReplaceAll(clause, ":text", ":lastcall_error")}
		marks := sqltable.New[sqltable.Row](db.DB, cfg)
		updates := sqltable.New[sqltable.Row](db.DB, sqltable.Config{Table: "notes", Pending: "sent = 0", Done: "sent = 1"})
		for name, run := range map[string]func(){
			"done":   func() { answer(t, marks, long, nil) },
			"failed": func() { answer(t, marks, "", task.Permanent(errors.New(long))) },
			"sql":    func() { answer(t, updates, long, nil, updates.SQL("UPDATE notes SET "+response+" WHERE id = :id")) },
		} {
			db.MustExec("DELETE FROM notes")
			db.MustExec("INSERT INTO notes (id, sent) VALUES (1, 0)")
			run()
			for i, test := range tests {
				if got := db.Strings(fmt.Sprintf("SELECT c%d FROM notes", i))[0]; got != test.want {
					t.Errorf("%s: %s = %s stored %q, want %q", name, test.column, test.value, got, test.want)
				}
			}
		}
	}, testenv.Postgres, testenv.MySQL)
}

func TestCheckTellsOfSQLiteTimesInAnotherFormatThanTheClocks(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	db.MustExec("CREATE TABLE notes (id integer PRIMARY KEY, sent integer, at datetime)")
	const iso, plain = "strftime('%Y-%m-%dT%H:%M:%SZ', 'now', ?)", "datetime('now', ?)"
	for _, test := range []struct{ stored, condition, mended string }{
		{iso, "at <= datetime('now')", "datetime(at) <= datetime('now')"},
		{iso, "(CURRENT_TIMESTAMP > notes.at)", "(CURRENT_TIMESTAMP > datetime(notes.at))"},
		{"datetime('now', '+2 hours', ?) || '+02:00'", `"at" < datetime('now', '-1 second')`, `datetime("at") < datetime('now', '-1 second')`},
		{"unixepoch('now', ?)", "at <= datetime('now')", "datetime(at, 'unixepoch') <= datetime('now')"},
		{"unixepoch('now', ?) * 1000", "at <= unixepoch() - 1", "unixepoch(at / 1000, 'unixepoch') <= unixepoch() - 1"},
		{plain, "at <= julianday('now')", "julianday(at) <= julianday('now')"},
		{plain, "at <= datetime('now')", ""},
		{iso, "at <= strftime('%Y-%m-%dT%H:%M:%SZ', 'now')", ""},
		{"unixepoch('now', ?) * 1000", "at <= unixepoch() * 1000", ""},
		{"unixepoch('now', ?) * 1000", "at / 1000 <= unixepoch()", ""},
	} {
		db.MustExec("DELETE FROM notes")
		db.MustExec("INSERT INTO notes VALUES (1, 0, "+test.stored+"), (2, 0, "+test.stored+"), (3, 0, NULL)", "-1 minute", "+1 hour")
		advised := func(condition string) (mended string) {
			found, err := sqltable.New[sqltable.Row](db.DB, sqltable.Config{Table: "notes", Pending: "sent = 0 AND " + condition, Done: "sent = 1"}).Check(t.Context(), "notes")
			must(t, err)
			for _, note := range found.AdviceDetails {
				if note.Kind == sqltable.AdviceTimeFormat {
					_, mended, _ = strings.Cut(note.Text, "write the condition as: sent = 0 AND ")
				}
			}
			return mended
		}
		if got := advised(test.condition); got != test.mended {
			t.Errorf("%s on %s: advised %q, want %q", test.condition, test.stored, got, test.mended)
		} else if got != "" && (advised(got) != "" || db.Int("SELECT sum(id) FROM notes WHERE "+got) != 1) {
			t.Errorf("the advised condition %s is not right for %s", got, test.stored)
		}
	}
}

func TestACharacterThatOnlyLooksLikeSQLIsNamed(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	cfg := notes(db)
	db.MustExec("ALTER TABLE notes ADD odd\u00a0name text")
	for condition, fault := range map[string]string{
		"sent\u00a0= 0":              "character 5 is a no-break space (U+00A0)",
		"g = 'é' AND sent = 0\u202f": "character 21 is a no-break space (U+202F)",
		"sent = 0 AND g = ‘a’":       "character 18 is a curly quote",
		"sent\u200b = 0":             "character 5 is an invisible character (U+200B)",
		"g = 'a\u00a0b' -- a\u00a0b": "",
		"odd\u00a0name IS NULL":      "",
	} {
		cfg.Pending = condition
		if _, err := sqltable.New[note](db.DB, cfg).Check(t.Context(), "notes"); fault == "" {
			must(t, err)
		} else {
			wantFaults(t, err, fault)
		}
	}
}
