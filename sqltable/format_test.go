package sqltable_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

func loadFixture(t *testing.T, db *testenv.DB, edit *strings.Replacer) *sqltable.Table[note] {
	t.Helper()
	script, err := os.ReadFile("testdata/format1/" + string(db.Kind) + ".sql")
	must(t, err)
	for statement := range strings.SplitSeq(strings.TrimSpace(edit.Replace(string(script))), ";\n") {
		db.MustExec(statement)
	}
	return sqltable.New[note](db.DB, sqltable.Config{Table: "notes", Pending: "sent = 0", Done: "sent = 1", Version: "v", OrderedBy: "g"})
}

// The ids and attempts also pin the hashes: a row whose fingerprint seemed changed would get new ones.
func TestFormat1SideTableOpensWhole(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		var seen []string
		tk, _ := drain(t, task.Config[note]{Source: loadFixture(t, db, strings.NewReplacer()), Handle: func(_ context.Context, it task.Item[note]) error {
			seen = append(seen, fmt.Sprint(it.Value.Body, " ", it.Attempt, " ", it.ID))
			return nil
		}})
		dead, err := tk.Dead(t.Context(), 10)
		must(t, err)
		for _, d := range dead {
			seen = append(seen, fmt.Sprint("dead ", d.Attempts, " ", d.ID, " ", d.Error, " ", d.Died.Unix()))
		}
		slices.Sort(seen)
		want := []string{
			"claimed 1 188d9409-850d-4718-88af-2d4514865328",
			"dead 1 f2a2ef23-a56f-4482-b9c9-070ae9ca624f status 422 1700000000",
			"waiting 2 b9173c18-c219-48ce-8997-8701c1885486",
		}
		if !slices.Equal(seen, want) {
			t.Errorf("got %#v", seen)
		}
		if n, err := tk.SkipAllDead(t.Context()); n != 1 || err != nil {
			t.Errorf("skipped %d (%v): the dead row seemed edited", n, err)
		}
	})
}

func TestSideTableOfANewerFormatIsRefused(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		_, err := loadFixture(t, db, strings.NewReplacer("format=1", "format=2")).Open(t.Context(), task.OpenOptions{Task: "notes"})
		wantFaults(t, err, "format 2, from a newer lastcall")
	})
}
