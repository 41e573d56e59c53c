package pgxtable_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/internal/typewalk"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/pgxclient"
	"github.com/lastcall/lastcall/sqltable/pgxtable"
	"github.com/lastcall/lastcall/task"
)

// fillWithEveryType makes the table work with a column for each type. Row i has each type's ith sample, and the last row only NULLs.
func fillWithEveryType(t *testing.T, db *testenv.DB) (cfg sqltable.Config, params string) {
	types, columns, samples := typewalk.Types(t, db), "", 0
	for i, typ := range types {
		columns += fmt.Sprintf(", c%d %s", i, typ.SQL)
		params += fmt.Sprint(", :c", i)
		samples = max(samples, len(typ.Samples))
	}
	cfg = work(db, columns, fmt.Sprintf("(%d)", samples))
	for row := range samples {
		values := fmt.Sprint(row)
		for _, typ := range types {
			values += ", " + typ.Samples[row%len(typ.Samples)].SQL
		}
		typewalk.Insert(t, db, "INSERT INTO work VALUES ("+values+")")
	}
	return cfg, ":id" + params
}

// printAll returns the type and the value of each column of each row, both as Values gives it and as Scan does.
func printAll(t *testing.T, q client.Querier) (printed []string) {
	must(t, client.EachRow(t.Context(), q, "SELECT * FROM work ORDER BY id", nil, func(rows client.Rows) error {
		values, err := rows.Values()
		dest := make([]any, len(values))
		for i, v := range values {
			printed, dest[i] = append(printed, fmt.Sprintf("%T %#[1]v", v)), new(any)
		}
		err = errors.Join(err, rows.Scan(dest...))
		for _, d := range dest {
			printed = append(printed, fmt.Sprintf("scanned %T %#[1]v", *d.(*any)))
		}
		names, namesErr := rows.TypeNames()
		printed = append(printed, names...)
		return errors.Join(err, namesErr)
	}))
	return printed
}

func TestBothClientsAgreeOnEveryType(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	cfg, params := fillWithEveryType(t, db)

	for _, options := range []string{
		"default_query_exec_mode=cache_statement", "default_query_exec_mode=exec", "default_query_exec_mode=simple_protocol",
		"timezone=Asia/Kolkata&DateStyle=SQL,DMY&bytea_output=escape", "client_encoding=LATIN1",
	} {
		t.Run("values with "+options, func(t *testing.T) {
			through := *db
			through.DSN += "&" + options
			got, want := printAll(t, pgxclient.From(newPool(t, &through))), printAll(t, client.FromSQL(through.Reopen(t).DB))
			if len(got) != len(want) || len(got) == 0 {
				t.Fatalf("got %d values, want %d", len(got), len(want))
			}
			for i := range want {
				if got[i] != want[i] {
					t.Errorf("got %s, want %s", got[i], want[i])
				}
			}
		})
	}

	t.Run("entries", func(t *testing.T) {
		pool := newPool(t, db)
		bySQL := killAll(t, sqltable.New[sqltable.Row](db.DB, cfg))
		const stored = "SELECT (to_jsonb(entry) - 'due_ms')::text FROM lastcall_work entry ORDER BY 1"
		before := db.Strings(stored)
		retryAll(t, pgxtable.New[sqltable.Row](pool, cfg))
		byPgx := killAll(t, pgxtable.New[sqltable.Row](pool, cfg))
		if !reflect.DeepEqual(byPgx, bySQL) || len(byPgx) != db.Int("SELECT count(*) FROM work") {
			t.Errorf("the ids and rows differ:\n pgx %v\n sql %v", byPgx, bySQL)
		}
		if after := db.Strings(stored); !slices.Equal(after, before) {
			t.Errorf("the entries differ:\n pgx %v\n sql %v", after, before)
		}

		retryAll(t, pgxtable.New[sqltable.Row](pool, cfg))
		db.MustExec("CREATE TABLE copies (LIKE work INCLUDING DEFAULTS); CREATE TABLE originals AS TABLE work")
		table := pgxtable.New[sqltable.Row](pool, cfg)
		_, err := drain(t, task.Config[sqltable.Row]{Source: table, Attempts: 1, Handle: table.SQL("INSERT INTO copies VALUES (" + params + ")")})
		must(t, err)
		if changed := db.Strings("SELECT o::text FROM originals o EXCEPT SELECT c::text FROM copies c"); len(changed) > 0 {
			t.Errorf("these rows did not bind back unchanged: %s", strings.Join(changed, "\n"))
		}
	})
}

// killAll makes every row dead, and returns the JSON of each by its delivery id.
func killAll(t *testing.T, source task.Source[sqltable.Row]) map[string]string {
	var mu sync.Mutex
	seen := map[string]string{}
	_, _ = drain(t, task.Config[sqltable.Row]{Source: source, Handle: func(_ context.Context, it task.Item[sqltable.Row]) error {
		text, err := it.Value.MarshalJSON()
		mu.Lock()
		defer mu.Unlock()
		seen[it.ID] = fmt.Sprint(it.Key, string(text), err)
		return task.Permanent(errors.New("refused"))
	}})
	return seen
}

func retryAll(t *testing.T, source task.Source[sqltable.Row]) {
	tk := task.New(task.Config[sqltable.Row]{Name: "work", Source: source, Handle: func(context.Context, task.Item[sqltable.Row]) error { return nil }})
	_, err := tk.RetryDead(t.Context())
	must(t, err)
}

func TestBothClientsAgreeOnKeysOfEveryType(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	pool := newPool(t, db)
	types := slices.DeleteFunc(slices.Clone(typewalk.Types(t, db)), func(typ typewalk.Type) bool { return !typewalk.CanBeKey(db, typ) })
	for group := range slices.Chunk(types, 24) {
		columns, values := "", ""
		cfg := sqltable.Config{Table: "work", Delete: true}
		for i, typ := range group {
			columns, values = columns+fmt.Sprintf(", c%d %s NOT NULL", i, typ.SQL), values+", "+typ.Samples[len(typ.Samples)-1].SQL
			cfg.Key = append(cfg.Key, fmt.Sprint("c", i))
		}
		cfg.Key = append(cfg.Key, "id")
		db.MustExec("DROP TABLE IF EXISTS work, lastcall_work; CREATE TABLE work (id integer PRIMARY KEY" + columns + ")")
		typewalk.Insert(t, db, "INSERT INTO work VALUES (1"+values+")")
		byPgx := killAll(t, pgxtable.New[sqltable.Row](pool, cfg))
		retryAll(t, sqltable.New[sqltable.Row](db.DB, cfg))
		if bySQL := killAll(t, sqltable.New[sqltable.Row](db.DB, cfg)); !reflect.DeepEqual(byPgx, bySQL) || len(byPgx) != 1 {
			t.Errorf("the ids and keys differ:\n pgx %v\n sql %v", byPgx, bySQL)
		}
	}
}
