package propose

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/database"
)

func TestMarksOfCommonTables(t *testing.T) {
	for _, c := range []struct {
		kind   database.Kind
		column Column
		want   mark
	}{
		{database.SQLite, Column{Name: "pushed", Type: "INTEGER", Nullable: true, Default: "0"}, mark{"pushed = 0", "pushed = 1"}},
		{database.SQLite, Column{Name: "sent_at", Type: "TEXT", Nullable: true}, mark{"sent_at IS NULL", "sent_at = CURRENT_TIMESTAMP"}},
		{database.Postgres, Column{Name: "is_sent", Type: "boolean", Nullable: true}, mark{"is_sent = false OR is_sent IS NULL", "is_sent = true"}},
		{database.Postgres, Column{Name: "processedAt", Type: "timestamp(3)", Nullable: true}, mark{`"processedAt" IS NULL`, `"processedAt" = CURRENT_TIMESTAMP`}},
		{database.Postgres, Column{Name: "state", Type: "text", Default: "'NEW'::text"}, mark{"state = 'NEW'", "state = 'DONE'"}},
		{database.Postgres, Column{Name: "status", Type: "text", Values: []string{"Sent", "Queued"}}, mark{"status = 'Queued'", "status = 'Sent'"}},
		{database.MySQL, Column{Name: "COMPLETION_DATE", Type: "timestamp(6)", Nullable: true}, mark{"`COMPLETION_DATE` IS NULL", "`COMPLETION_DATE` = CURRENT_TIMESTAMP"}},
		{database.MySQL, Column{Name: "status", Type: "enum('fresh','sent')", Default: "fresh"}, mark{"status = 'fresh'", "status = 'sent'"}},
		{database.MySQL, Column{Name: "sent_by", Type: "int"}, mark{}},
		{database.MySQL, Column{Name: "consent", Type: "tinyint(1)"}, mark{}},
		{database.Postgres, Column{Name: "sent_at", Type: "timestamptz"}, mark{}},
		{database.Postgres, Column{Name: "state", Type: "text", Values: []string{"Ohio"}}, mark{}},
	} {
		if got, _ := (Table{Kind: c.kind, Columns: []Column{c.column}}).mark(); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.column, got, c.want)
		}
	}
}

func TestAwkwardNamesSurviveAndTheFileNeedsOnlyAURL(t *testing.T) {
	const url = `sqlite:C:\temp\new #1\${x}.db`
	table := Table{
		Kind: database.SQLite, Name: "my: [table]", PrimaryKey: []string{"null", "a,\nb"},
		Columns: []Column{{Name: "null"}, {Name: "a,\nb"}, {Name: `sent "#"`, Type: "int"}},
	}
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte(Config(url, table)), 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := config.Load(path)
	if err == nil || strings.Contains(err.Error(), "\n") || !strings.Contains(err.Error(), "webhook.url") {
		t.Fatalf("got %v, want one fault, for the url", err)
	}
	task, _ := f.Tasks.Get("my_table")
	if f.Database != url || task.Table != table.Name || !slices.Equal(task.Key, table.PrimaryKey) || task.Done != `"sent ""#""" = 1` {
		t.Errorf("read back as %q, %+v", f.Database, task)
	}
}
