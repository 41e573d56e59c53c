package proxy_test

import (
	"net/url"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/proxy"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestALostReplyCommitsAndALostRequestDoesNot(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		db.MustExec("CREATE TABLE writes (loss INTEGER)")
		p := proxy.New(t, db)
		u, err := url.Parse(p.URL)
		if err != nil {
			t.Fatal(err)
		}
		through := testenv.Connect(t, db.Kind, u)
		for loss, want := range map[proxy.Loss]int{proxy.Nothing: 1, proxy.Request: 0, proxy.Reply: 1} {
			p.OnCommit(func() proxy.Loss { return loss })
			tx, err := through.Begin()
			if err != nil {
				t.Fatal(err)
			}
			if _, err := tx.Exec(db.Bind("INSERT INTO writes VALUES (?)"), int(loss)); err != nil {
				t.Fatal(err)
			}
			if err := tx.Commit(); (err == nil) != (loss == proxy.Nothing) {
				t.Errorf("loss %d: Commit returned %v", loss, err)
			}
			if got := db.Int("SELECT count(*) FROM writes WHERE loss = ?", int(loss)); got != want {
				t.Errorf("loss %d: %d rows committed, want %d", loss, got, want)
			}
		}
	}, testenv.Postgres, testenv.MySQL)
}
