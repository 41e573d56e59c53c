package assemble

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/testenv"
)

// SQLite removes its write-ahead log when the last connection closes, so the file shows a pool that was left open.
func TestAStopAtAnyMomentOfAReloadIsCleanAndClosesEveryPool(t *testing.T) {
	random := testenv.Rand(t)
	for range 10 {
		dir := t.TempDir()
		write := func(name, text string) {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Error(err)
			}
		}
		configure := func(round int) {
			write("lastcall.yaml", fmt.Sprintf(`database: sqlite:app.db
setup: setup.sql
tasks:
  kept: {table: a, delete: true, sql: SELECT 1}
  changed: {table: b, delete: true, sql: SELECT 1, database: "sqlite:app.db?busy_timeout=%d"}`, 5000+round))
		}
		write("setup.sql", "CREATE TABLE a (id integer PRIMARY KEY); CREATE TABLE b (id integer PRIMARY KEY)")
		configure(0)
		app := build(t, filepath.Join(dir, "lastcall.yaml"))
		stopped := make(chan error, 1)
		go func() { stopped <- app.Run(t.Context()) }()

		configure(1)
		began := time.Now()
		if report, err := app.Reload(t.Context()); err != nil || fmt.Sprint(report.Restarted) != "[changed]" {
			t.Errorf("got %+v, %v", report, err)
		}
		configure(2)
		time.AfterFunc(time.Duration(random.Int64N(int64(time.Since(began)/2+1))), func() { app.Stop("test") })
		_, _ = app.Reload(t.Context()) // It may or may not get to its end.
		if err := <-stopped; err != nil {
			t.Fatalf("%v\n%v", err, app.Report())
		}
		testenv.Eventually(t, "the last connection to close", func() bool {
			_, err := os.Stat(filepath.Join(dir, "app.db-wal"))
			return err != nil
		})
	}
}

func build(t *testing.T, path string) *lastcall.App {
	t.Helper()
	t.Setenv("LASTCALL_DIR", "") // Load sets it, and this takes it back.
	plan, err := Load(path, Options{})
	if err != nil {
		t.Fatal(err)
	}
	app, err := plan.Build(t.Context(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return app
}
