package sqltable_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
	"github.com/lastcall/lastcall/task/tasktest"
)

type numbered struct {
	N int `db:"n"`
}

// The shapes between them take every finder, every kind of key and both ways of marking.
func TestConformance(t *testing.T) {
	for name, shape := range map[string]struct {
		columns string
		values  func(n int) string
		cfg     sqltable.Config
	}{
		"integer key": {
			"n integer PRIMARY KEY", func(n int) string { return fmt.Sprint(n) },
			sqltable.Config{Done: "done = 1"},
		},
		"composite key, sorted, deleted": {
			"n integer, a varchar(20) NOT NULL, b integer NOT NULL, PRIMARY KEY (a, b)", func(n int) string { return fmt.Sprintf(`%d, 'x"{,''%d', %d`, n, n%7, n) },
			sqltable.Config{Delete: true, Sort: "n"},
		},
		"text key, groups, version": {
			"n integer, id varchar(20) PRIMARY KEY, g integer, v integer", func(n int) string { return fmt.Sprintf("%d, '%x', %d, 1", n, n*7919%10007, n%40) },
			sqltable.Config{Done: "done = 1", OrderedBy: "g", Sort: "n", Version: "v"},
		},
	} {
		for _, kind := range []testenv.Kind{testenv.SQLite, testenv.Postgres, testenv.MySQL} {
			t.Run(name+"/"+string(kind), func(t *testing.T) {
				t.Parallel()
				tasktest.TestSource(t, func(t *testing.T) tasktest.Fixture[numbered] {
					db := testenv.NewDB(t, kind)
					db.MustExec("CREATE TABLE work (done integer NOT NULL, " + shape.columns + ")")
					cfg := shape.cfg
					cfg.Table, cfg.Pending, cfg.Lease = "work", "done = 0", 1500*time.Millisecond
					return tasktest.Fixture[numbered]{
						Durable: true,
						Source:  func() task.Source[numbered] { return sqltable.New[numbered](db.DB, cfg) },
						Number:  func(row numbered) int { return row.N },
						Add: func(numbers ...int) {
							var rows []string
							for _, n := range numbers {
								rows = append(rows, "(0, "+shape.values(n)+")")
							}
							db.MustExec("INSERT INTO work VALUES " + strings.Join(rows, ", "))
						},
					}
				})
			})
		}
	}
}
