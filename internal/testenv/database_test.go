package testenv_test

import (
	"slices"
	"testing"

	"github.com/lastcall/lastcall/internal/testenv"
)

func TestEachTestGetsItsOwnDatabase(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		other := testenv.NewDB(t, db.Kind)
		for _, db := range []*testenv.DB{db, other} {
			db.MustExec("CREATE TABLE notes (id " + db.Serial() + ", body TEXT)")
		}
		db.MustExec("INSERT INTO notes (body) VALUES (?), (?)", "a", "b")
		if got := db.Strings("SELECT body FROM notes ORDER BY id"); !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("read back %q", got)
		}
		if n := other.Int("SELECT count(*) FROM notes"); n != 0 {
			t.Errorf("the other database has %d rows", n)
		}
	})
}
