package sqltable_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
)

type holder[F any] struct {
	Held F `db:"c"`
}

// holds checks a field of type F against one column. A field that passes must then be filled from the table's row.
func holds[F any](t *testing.T, db *testenv.DB, column string, want bool) {
	t.Helper()
	cfg := sqltable.Config{Table: "mixed", Delete: true, Select: []sqltable.Expr{{Name: "c", SQL: column}}}
	found, err := sqltable.New[holder[F]](db.DB, cfg).Check(t.Context(), "mixed")
	switch {
	case want && (err != nil || found.Sample == nil):
		t.Errorf("%T should hold %s: %v %q", *new(F), column, err, found.Advice)
	case !want && (!errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), ".Held has the type")):
		t.Errorf("%T for %s: got %v, want a fault that names the field", *new(F), column, err)
	}
}

type ownList []string

func (*ownList) Scan(any) error { return nil }

func TestAFieldThatCanHoldNoValueIsAFault(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		db.MustExec("CREATE TABLE mixed (id integer PRIMARY KEY, digits text, doc " + db.Pick("blob", "jsonb", "json") + ", made timestamp NULL, tags " + db.Pick("text", "text[]", "text") + ", unused text)")
		db.MustExec("INSERT INTO mixed VALUES (1, '12', " + db.Pick("x'31'", "'1'", "'1'") + ", '2024-02-03 09:00:00', '{a}', NULL)")
		holds[[]string](t, db, "tags", false)
		holds[map[string]any](t, db, "doc", false)
		holds[struct{ N int }](t, db, "id", false)
		holds[ownList](t, db, "tags", true)
		holds[*[]string](t, db, "unused", true)
		holds[uint8](t, db, "digits", true)
		holds[bool](t, db, "id", true)
		holds[json.RawMessage](t, db, "doc", true)
		holds[sql.NullTime](t, db, "made", true)
		holds[time.Time](t, db, "made", true)
		if db.Kind != testenv.SQLite { // where any column may hold anything
			holds[int64](t, db, "made", false)
			holds[time.Time](t, db, "digits", false)
		}
		if db.Kind == testenv.MySQL {
			holds[time.Time](t, withOptions(t, db, "parseTime=false"), "made", false)
		}
	})
}
