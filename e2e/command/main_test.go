//go:build unix

package command

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// With more at once, these tests and those of the other packages use up the 100 connections of the shared Postgres.
func TestMain(m *testing.M) { process.Main(m, 6, nil) }

// run starts lastcall run on a config with the given text.
func run(t *testing.T, config string, flags ...string) *process.Process {
	t.Helper()
	return process.StartLastcall(t, append([]string{"run", process.WriteFile(t, "lastcall.yaml", config)}, flags...)...)
}

// serve returns the URL of a receiver on loopback.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func accept(http.ResponseWriter, *http.Request) {}

// newNotes makes the table notes, with rows numbered from 1.
func newNotes(db *testenv.DB, rows int) {
	db.MustExec("CREATE TABLE notes (id integer PRIMARY KEY, pushed integer NOT NULL DEFAULT 0)")
	var values []string
	for id := 1; id <= rows; id++ {
		values = append(values, fmt.Sprintf("(%d)", id))
	}
	db.MustExec("INSERT INTO notes (id) VALUES " + strings.Join(values, ", "))
}

func pending(db *testenv.DB) int { return db.Int("SELECT count(*) FROM notes WHERE pushed = 0") }
