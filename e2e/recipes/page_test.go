//go:build unix

// Package recipes runs the SQL and YAML of docs/recipes.md, as they stand on the
// page, through the real command.
package recipes

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// A recipe is one section of the page, set up on a database.
type recipe struct {
	t    *testing.T
	sql  []string // the section's SQL blocks; the first has been run
	file string   // its config
	env  []string
}

var fence = regexp.MustCompile("(?s)```(sql|yaml)\r?\n(.*?)```")

func load(t *testing.T, heading string, db *testenv.DB, env ...string) *recipe {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(process.Root(), "docs", "recipes.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## "+heading)
	section, _, _ = strings.Cut(section, "\n## ")
	r := &recipe{t: t, env: env}
	for _, block := range fence.FindAllStringSubmatch(section, -1) {
		if block[1] == "sql" {
			r.sql = append(r.sql, block[2])
		} else {
			r.file = process.WriteFile(t, "lastcall.yaml", block[2])
		}
	}
	if r.file == "" || len(r.sql) == 0 {
		t.Fatalf("the page has no SQL and YAML under %q", heading)
	}
	for statement := range strings.SplitSeq(strings.TrimRight(r.sql[0], ";\r\n"), ";") {
		db.MustExec(statement)
	}
	return r
}

// write puts a file beside the config and returns its path.
func (r *recipe) write(name, text string) string {
	r.t.Helper()
	path := filepath.Join(filepath.Dir(r.file), name)
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		r.t.Fatal(err)
	}
	return path
}

// lastcall runs the command in the config's folder and returns what it printed.
func (r *recipe) lastcall(wantCode int, args ...string) string {
	r.t.Helper()
	cmd := exec.Command(process.Lastcall(r.t), args...)
	cmd.Dir = filepath.Dir(r.file)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DATABASE_URL=") }), r.env...)
	p := process.Start(r.t, cmd)
	p.WantExit(wantCode)
	return p.Output()
}

func (r *recipe) drain(wantCode int) string {
	r.t.Helper()
	return r.lastcall(wantCode, "run", "--until-empty")
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
