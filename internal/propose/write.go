package propose

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/lastcall/lastcall/internal/printable"
)

// URLVariable stands in the proposed file for a database URL that holds a secret.
const URLVariable = "DATABASE_URL"

// write returns the file. matches says which rows a condition matches.
func write(url string, t table, p proposal, matches func(condition string) string) string {
	var f file
	f.line("# Fill in the url, check the guesses, then: lastcall check && lastcall run")
	if url == "" {
		f.line("database: ${%s} # it holds a password: set this in the environment, or in an env_file", URLVariable)
	} else {
		f.line("database: %s", scalar(url))
	}
	if t.sideSchema != "" {
		f.line("side_schema: %s # keeps lastcall's own tables out of the sight of migration tools", t.sideSchema)
	}
	f.line("\n# For lastcall status and stop, and the status page at http://127.0.0.1:7080/actuator/")
	f.line(`admin: {listen: "127.0.0.1:7080", shutdown: true}`)
	f.line("\ntasks:\n  %s:", scalar(taskName(t.name)))
	f.line("    table: %s", scalar(t.name))
	f.key(t.key)
	f.condition(p, matches)
	if name := t.created(); name != "" {
		f.line("    created: %s", scalar(name))
	}
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = c.name
	}
	f.line("    # columns: [%s]", list(names))
	f.line("    workers: 4")
	f.line("    outage_grace: 72h # how long the receiver may be down before its failures count")
	f.line("    webhook: # or command, publish, sql")
	f.line(`      url: "" # gets each row as a JSON POST; 2xx marks it done`)
	return f.String()
}

type file struct{ strings.Builder }

func (f *file) line(format string, args ...any) { fmt.Fprintf(f, format+"\n", args...) }

// comment writes a line of a task's comments, which may quote the table's data.
func (f *file) comment(text string) { f.line("    # %s", commentText(text)) }

func commentText(text string) string { return escape(printable.Line(text)) }

func (f *file) key(key []string) {
	switch len(key) {
	case 0:
		f.line("    key: # the table needs a primary key or a unique index: add one, and name its columns here")
	case 1:
		f.line("    key: %s", scalar(key[0]))
	default:
		f.line("    key:")
		for _, name := range key {
			f.line("      - %s", scalar(name))
		}
	}
}

func (f *file) condition(p proposal, matches func(string) string) {
	heading := "Conditions to choose from:"
	switch {
	case p.pending != "":
		heading = "For comparison:"
		f.comment("Every row that matches is delivered, old ones too.")
		f.line("    pending: %s # %s", scalar(p.pending), commentText(matches(p.pending)))
	case p.doubts != nil:
		f.comment("Fill in these two. They are left open, because")
		for _, doubt := range p.doubts {
			f.comment("  - " + doubt)
		}
		f.line("    pending: # such as: sent = 0")
	default:
		f.comment("No column looks like a mark. Fill in these two, or replace done with")
		f.comment("`delete: true` to delete each row once it is delivered.")
		f.line("    pending: # such as: sent = 0")
	}
	switch {
	case p.done != "":
		f.line("    done: %s", scalar(p.done))
	case p.pending != "":
		f.line("    done: # no row shows yet how your application marks one: write that here, such as: status = 'done'")
	default:
		f.line("    done: # such as: sent = 1")
	}
	for _, note := range p.notes {
		f.comment(note)
	}
	if p.candidates != nil {
		f.comment(heading)
	}
	for _, candidate := range p.candidates {
		f.comment("  " + candidate + "  -- " + matches(candidate))
	}
	if p.unused != nil {
		f.line("    # Seen, and not used in the condition: %s", list(p.unused))
	}
}

// list writes names as the items of a YAML list.
func list(names []string) string {
	items := make([]string, len(names))
	for i, name := range names {
		if items[i] = name; !simpleText.MatchString(name) {
			items[i] = escape(strconv.Quote(name))
		}
	}
	return strings.Join(items, ", ")
}

var (
	notInName  = regexp.MustCompile(`[^\pL\pN_]+`)
	simpleText = regexp.MustCompile(`^\w+$`)
)

func taskName(table string) string {
	name := strings.Trim(notInName.ReplaceAllString(table[strings.LastIndexByte(table, '.')+1:], "_"), "_")
	if name == "admin" {
		return "admin_rows"
	}
	return cmp.Or(name, "rows")
}

func escape(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// scalar writes text as one line of YAML that loads back as that text.
func scalar(text string) string {
	text = escape(text)
	out, err := yaml.Dump(text, yaml.WithLineWidth(-1))
	if line := strings.TrimSuffix(string(out), "\n"); err == nil && !strings.Contains(line, "\n") {
		return line
	}
	return strconv.Quote(text)
}
