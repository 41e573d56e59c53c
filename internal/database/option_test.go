package database

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the tables of options in docs/databases.md")

func TestDocsListEveryOption(t *testing.T) {
	const path = "../../docs/databases.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	got := strings.ReplaceAll(string(page), "\r\n", "\n")
	want := got
	for heading, rows := range map[string][]option{
		"Options for both servers": serverOptions,
		"Postgres options":         postgresOptions.known[len(serverOptions):],
		"MySQL options":            mysqlOptions.known[len(serverOptions):],
		"SQLite options":           sqliteOptions.known,
	} {
		table := "### " + heading + "\n\n| option | meaning |\n|---|---|\n"
		for _, o := range rows {
			names := strings.Fields(o.names)
			if o.env != "" {
				names = append(names, "$"+o.env)
			}
			table += fmt.Sprintf("| `%s` | %s |\n", strings.Join(names, "`, `"), o.meaning)
		}
		place := regexp.MustCompile(`### ` + heading + `\n\n(\|.*\n)*`)
		if !place.MatchString(want) {
			t.Fatalf("%s has no section %q", path, heading)
		}
		want = place.ReplaceAllLiteralString(want, table)
	}
	if *update {
		err = os.WriteFile(path, []byte(want), 0o600)
	}
	if err != nil || got != want && !*update {
		t.Errorf("%s is out of date (%v): run go test ./internal/database -run Docs -update", path, err)
	}
}

func TestEachOptionIsInOneRowAndRefusalsNameIt(t *testing.T) {
	for kind, table := range optionsOf {
		var seen []string
		for _, o := range table.known {
			for name := range strings.FieldsSeq(o.names) {
				if slices.Contains(seen, strings.ToLower(name)) {
					t.Errorf("%s has %s twice", kind, name)
				}
				seen = append(seen, strings.ToLower(name))
				_, err := Parse(fmt.Sprintf("%s://db/shop?%s=hunter2", kind, name), "")
				if err == nil && strings.HasPrefix(o.meaning, "Refused:") {
					t.Errorf("%s accepts %s", kind, name)
				}
				if err != nil && (!strings.Contains(err.Error(), " "+name+" ") || strings.Contains(err.Error(), "hunter2")) {
					t.Errorf("%s: %s gave %v, want its name and not its value", kind, name, err)
				}
			}
		}
	}
}

func TestLibpqsVariablesAreNotIgnoredInSilence(t *testing.T) {
	t.Setenv("PGGSSENCMODE", "require")
	if _, err := Parse("postgres://db/shop", ""); err == nil || !strings.Contains(err.Error(), "PGGSSENCMODE") {
		t.Errorf("got %v", err)
	}
	mustParse(t, "postgres://db/shop?gssencmode=disable", "")
	mustParse(t, "jdbc:postgresql://db/shop", "")
}
