package propose

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/internal/testenv"
)

// load reads a proposed file back, with the webhook's url filled in.
func load(t *testing.T, text string) (*config.File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte(strings.Replace(text, `url: ""`, "url: http://127.0.0.1:9/", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(path)
}

// proposed returns the file that is proposed for the table t.
func proposed(t *testing.T, db *testenv.DB) string {
	t.Helper()
	u, err := database.Parse(db.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	text, err := Config(t.Context(), db.DB, u, db.URL, "t")
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestTables(t *testing.T) {
	paths, _ := filepath.Glob("testdata/tables/*.sql")
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		for _, path := range paths {
			script, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			lines := map[string][]string{}
			for _, m := range regexp.MustCompile(`(?m)^-- (\w+): ?([^\r\n]*)`).FindAllStringSubmatch(string(script), -1) {
				lines[m[1]] = append(lines[m[1]], m[2])
			}
			if !strings.Contains(lines["on"][0], string(db.Kind)) {
				continue
			}
			db.MustExec(db.Pick("DROP TABLE IF EXISTS t", "DROP TABLE IF EXISTS t; DROP TYPE IF EXISTS job_state", "DROP TABLE IF EXISTS t"))
			for _, statement := range regexp.MustCompile(`;\r?\n`).Split(strings.TrimSpace(string(script)), -1) {
				db.MustExec(statement)
			}
			t.Run(strings.TrimSuffix(filepath.Base(path), ".sql"), func(t *testing.T) { checkProposal(t, db, lines) })
		}
	})
}

func checkProposal(t *testing.T, db *testenv.DB, want map[string][]string) {
	text := proposed(t, db)
	t.Log(text[strings.Index(text, "    key:"):strings.Index(text, "    workers:")])
	for _, part := range want["says"] {
		if !strings.Contains(text, part) {
			t.Errorf("the file does not say %q", part)
		}
	}
	if strings.Contains(text, "cannot be counted") {
		t.Error("a condition is not valid SQL")
	}
	f, err := load(t, text)
	if want["sends"][0] == "open" {
		if err == nil || !regexp.MustCompile(`tasks\.t(\.pending|\.done|: .*done)`).MatchString(err.Error()) {
			t.Errorf("got %v, want the choice to be left open", err)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	task, _ := f.Tasks.Get("t")
	matching := func(condition string) string {
		return strings.Join(db.Strings("SELECT id FROM t WHERE "+condition+" ORDER BY id"), " ")
	}
	if got := matching(task.Pending); got != want["sends"][0] {
		t.Errorf("it would send %q, want %q", got, want["sends"][0])
	}
	db.MustExec("UPDATE t SET " + task.Done + " WHERE " + task.Pending)
	if got := matching(task.Pending); got != "" {
		t.Errorf("%s are still pending after the mark", got)
	}
	for _, condition := range want["then"] {
		if got := matching(condition); got != want["sends"][0] {
			t.Errorf("%s is true of %q", condition, got)
		}
	}
}

func TestASideSchemaIsProposedWhereTheTaskCanStartInIt(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, admin *testenv.DB) {
		admin.MustExec("CREATE TABLE t (id integer PRIMARY KEY, sent boolean)")
		want := func(db *testenv.DB, when, schema string) {
			t.Helper()
			if f, err := load(t, proposed(t, db)); err != nil {
				t.Fatal(err)
			} else if f.SideSchema != schema {
				t.Errorf("%s: side_schema is %q, want %q", when, f.SideSchema, schema)
			}
		}
		want(admin, "for the owner", admin.Pick("", "lastcall", ""))
		if admin.Kind != testenv.Postgres {
			return
		}
		role := testenv.Name()
		admin.MustExec("CREATE USER " + role + " PASSWORD 'secret'; GRANT SELECT ON t TO " + role)
		t.Cleanup(func() { admin.MustExec("DROP OWNED BY " + role + "; DROP USER " + role) })
		u, err := url.Parse(admin.URL)
		if err != nil {
			t.Fatal(err)
		}
		u.User = url.UserPassword(role, "secret")
		account := testenv.Connect(t, admin.Kind, u)
		for _, step := range []struct{ sql, schema string }{
			{"SELECT 1", ""},
			{"GRANT CREATE ON DATABASE " + path.Base(u.Path) + " TO " + role, "lastcall"},
			{"CREATE SCHEMA lastcall", ""},
			{"GRANT USAGE, CREATE ON SCHEMA lastcall TO " + role, "lastcall"},
			{"CREATE TABLE lastcall_t (key_1 integer); COMMENT ON TABLE lastcall_t IS 'lastcall format=1&key=id&table=t'", ""},
		} {
			admin.MustExec(step.sql)
			want(account, "after "+step.sql, step.schema)
		}
	})
}

func TestADueTimeInAnotherZoneThanTheSessionIsLeftOpen(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		for _, c := range []struct {
			columnType, zone string
			open             bool
		}{{"datetime", "GMT-5", true}, {"datetime", "GMT-3", false}, {"timestamp NULL", "GMT-5", false}} {
			db.MustExec("DROP TABLE IF EXISTS t")
			db.MustExec("CREATE TABLE t (id integer PRIMARY KEY, sent boolean NOT NULL, send_at " + c.columnType + ")")
			raw := strings.Split(db.URL, "?")[0] + "?time_zone=-03:00&serverTimezone=" + c.zone
			pool, err := database.Open(t.Context(), raw, database.Options{})
			if err != nil {
				t.Fatal(err)
			}
			text := proposed(t, &testenv.DB{DB: pool, URL: raw})
			_ = pool.Close()
			if _, err := load(t, text); (err != nil) != c.open || strings.Contains(text, "add time_zone") != c.open {
				t.Errorf("%+v: got %v for\n%s", c, err, text)
			}
		}
	}, testenv.MySQL)
}

func TestASlowTableIsCountedAmongItsNewestRows(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		db.MustExec("CREATE TABLE t (id integer PRIMARY KEY, sent integer)")
		db.MustExec("INSERT INTO t VALUES (0, 0), (1, 0), (2, 0), (3, 0), (4, 0), (5, 0), (6, 0), (7, 0), (8, 0), (9, 0)")
		db.MustExec("INSERT INTO t SELECT 10 + a.id + 10 * b.id + 100 * c.id + 1000 * d.id, 1 FROM t a, t b, t c, t d WHERE d.id < 6")
		r := &reader{db: db.DB, kind: database.Kind(db.Kind), patience: testenv.Patience}
		table, err := r.table(t.Context(), "t")
		if got := table.column("sent").seen; err != nil || !slices.Equal(got, []string{"1", "0"}) {
			t.Fatalf("sampled %q, %v; want the values of both ends", got, err)
		}
		// Only the oldest rows take for ever.
		r.patience = 2 * time.Second
		slow := db.Pick("(SELECT count(*) FROM t a, t b, t c WHERE a.sent + b.sent + c.sent > 1)", "length(pg_sleep(600)::text)", "SLEEP(600)")
		got := (&counter{reader: r, table: table}).describe(t.Context(), "CASE WHEN sent = 0 THEN "+slow+" ELSE 1 END = 1")
		if want := "matches 5,000 of the newest 5,000 rows"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestAwkwardNamesSurvive(t *testing.T) {
	const url = `sqlite:C:\temp\new #1\${x}.db`
	awkward := table{
		dialect: dialect{database.SQLite}, name: "my: [table]", key: []string{"null", "a,\nb"},
		columns: []column{{name: "null"}, {name: "a,\nb"}, {name: `sent "#"`, sqlType: "int"}, {name: "x\n${y}"}},
	}
	f, err := load(t, write(url, awkward, guess(awkward, nil), func(string) string { return "a\nb" }))
	if err != nil {
		t.Fatal(err)
	}
	task, _ := f.Tasks.Get("my_table")
	if f.Database != url || task.Table != awkward.name || !slices.Equal(task.Key, awkward.key) || task.Done != `"sent ""#""" = 1` || *task.OutageGrace != 72*time.Hour {
		t.Errorf("read back as %q, %+v", f.Database, task)
	}
}

func TestColumnsThatOnlyLookLikeMarks(t *testing.T) {
	for _, c := range []column{
		{name: "sent_by", sqlType: "int"},
		{name: "consent", sqlType: "tinyint(1)"},
		{name: "sent_count", sqlType: "int"},
		{name: "sent_at", sqlType: "timestamp"},
		{name: "state", sqlType: "text", seen: []string{"Ohio"}},
		{name: "sent", sqlType: "int", seen: []string{"0", "1", "2"}},
	} {
		if p := guess(table{dialect: dialect{database.MySQL}, columns: []column{c}}, nil); p.pending != "" {
			t.Errorf("%+v gave %s", c, p.pending)
		}
	}
}

// FuzzTerms checks that splitting a condition loses none of its values.
func FuzzTerms(f *testing.F) {
	f.Add("(a = 'x AND y' AND (b IS NULL OR a IN (1, 2))) AND NOT b -- c")
	f.Add("a::text = ANY (ARRAY['x'::character varying]::text[]) AND b BETWEEN 1 AND 2")
	f.Fuzz(func(t *testing.T, condition string) {
		ab := table{dialect: dialect{database.SQLite}, columns: []column{{name: "a"}, {name: "b"}}}
		values := 0
		for _, m := range ab.terms(condition) {
			values += len(m.values)
			m.saysOff()
		}
		if tokens := ab.scan(condition); !strings.ContainsAny(condition, ".:") && values != len(ab.term(tokens).values) {
			t.Errorf("%q has %d values in its terms", condition, values)
		}
		ab.checksIn(condition)
	})
}
