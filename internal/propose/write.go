package propose

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// URLVariable stands in the proposed file for a database URL that holds a secret.
const URLVariable = "DATABASE_URL"

// Config returns a short commented config for t. An empty url becomes URLVariable.
func Config(url string, t Table) string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }

	line("# Fill in the url, check the guesses, then: lastcall check && lastcall run")
	if url == "" {
		line("database: ${%s} # it holds a password: set this in the environment, or in an env_file", URLVariable)
	} else {
		line("database: %s", scalar(url))
	}
	line("\n# For lastcall status and stop, and the status page at http://127.0.0.1:7080/actuator/")
	line(`admin: {listen: "127.0.0.1:7080", shutdown: true}`)
	line("\ntasks:\n  %s:", scalar(taskName(t.Name)))
	line("    table: %s", scalar(t.Name))

	switch key := t.key(); {
	case key == nil:
		line("    key: # the table needs a primary key or a unique index: add one, and name its columns here")
	case len(key) == 1:
		line("    key: %s", scalar(key[0]))
	default:
		line("    key:")
		for _, name := range key {
			line("      - %s", scalar(name))
		}
	}
	if m, ok := t.mark(); ok {
		line("    pending: %s # every row that matches is delivered, old ones too", scalar(m.pending))
		line("    done: %s", scalar(m.done))
	} else {
		line("    # No column looks like a mark. Fill in these two, or replace them with")
		line("    # `delete: true` to deliver every row and then delete it.")
		line("    pending: # such as: sent = 0")
		line("    done: # such as: sent = 1")
	}
	if name := t.created(); name != "" {
		line("    created: %s", scalar(name))
	}
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		if names[i] = c.Name; !simpleText.MatchString(c.Name) {
			names[i] = escape(strconv.Quote(c.Name))
		}
	}
	line("    # columns: [%s]", strings.Join(names, ", "))
	line("    workers: 4")
	line("    webhook: # or command, publish, sql")
	line(`      url: "" # gets each row as a JSON POST; 2xx marks it done`)
	return b.String()
}

func (t Table) key() []string {
	if len(t.PrimaryKey) == 0 && len(t.UniqueKeys) > 0 {
		return t.UniqueKeys[0]
	}
	return t.PrimaryKey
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
