// Package propose guesses a first config from a table's columns, for lastcall init.
//
// A wrong guess must be harmless: it never proposes delete, and what it cannot
// tell is left empty, so that the file does not run until someone fills it in.
package propose

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/database"
)

// Table is what is known of the user's table.
type Table struct {
	Kind       database.Kind
	Name       string
	Columns    []Column
	PrimaryKey []string
	UniqueKeys [][]string
}

// Column is a column as the catalogue describes it.
type Column struct {
	Name     string
	Type     string
	Nullable bool
	Default  string // SQL; empty if there is none
	// Values are some of the texts that a status column holds or allows.
	Values []string
}

// A mark is a condition for pending rows, and the SET clause that ends it.
type mark struct{ pending, done string }

// doneWords name the state of a delivered row, likeliest first.
var doneWords = []string{
	"pushed", "sent", "processed", "published", "delivered", "dispatched", "notified", "done", "completed",
	"completion", "complete", "handled", "synced", "exported", "relayed", "booked", "finished", "succeeded", "success",
}

var pendingWords = []string{"pending", "new", "queued", "unsent", "unprocessed", "waiting", "ready", "todo", "created", "open"}

var wordPattern = regexp.MustCompile(`[A-Z]?[a-z0-9]+|[A-Z0-9]+`)

// words splits processedAt, processed_at and PROCESSED_AT alike.
func words(name string) []string {
	found := wordPattern.FindAllString(name, -1)
	for i, w := range found {
		found[i] = strings.ToLower(w)
	}
	return found
}

func hasWord(name string, wanted ...string) bool {
	return slices.ContainsFunc(words(name), func(w string) bool { return slices.Contains(wanted, w) })
}

var (
	timeType    = regexp.MustCompile(`(?i)^(timestamp|date)`)
	boolType    = regexp.MustCompile(`(?i)^bool`)
	integerType = regexp.MustCompile(`(?i)^(tiny|small|medium|big)?int(eger|[248])?\b`)
	textType    = regexp.MustCompile(`(?i)char|text|^$`)
	quotedText  = regexp.MustCompile(`'((?:[^']|'')*)'`)
)

func (c Column) isStatus() bool {
	return hasWord(c.Name, "status", "state") && !integerType.MatchString(c.Type) && !timeType.MatchString(c.Type)
}

func (t Table) isTime(c Column) bool {
	return timeType.MatchString(c.Type) ||
		t.Kind == database.SQLite && textType.MatchString(c.Type) && hasWord(c.Name, "at", "on", "date", "time")
}

func (t Table) mark() (mark, bool) {
	for _, word := range doneWords {
		for _, c := range t.Columns {
			if !hasWord(c.Name, word) || hasWord(c.Name, "by", "id", "count", "not") {
				continue
			}
			if m, ok := t.flagMark(c); ok {
				return m, true
			}
		}
	}
	for _, c := range t.Columns {
		if m, ok := t.statusMark(c); ok {
			return m, true
		}
	}
	return mark{}, false
}

func (t Table) flagMark(c Column) (mark, bool) {
	name, no, yes := t.quote(c.Name), "0", "1"
	switch {
	case t.isTime(c):
		return mark{name + " IS NULL", name + " = CURRENT_TIMESTAMP"}, c.Nullable
	case boolType.MatchString(c.Type):
		no, yes = "false", "true"
	case t.Kind == database.MySQL && c.Type == "bit(1)": // Hibernate's boolean
	case !integerType.MatchString(c.Type) || hasWord(c.Name, "at"):
		return mark{}, false
	}
	m := mark{name + " = " + no, name + " = " + yes}
	if c.Nullable && (c.Default == "" || strings.EqualFold(c.Default, "null")) {
		m.pending += " OR " + name + " IS NULL"
	}
	return m, true
}

func (t Table) statusMark(c Column) (mark, bool) {
	if !c.isStatus() {
		return mark{}, false
	}
	values := slices.Concat(literals(c.Type), c.Values) // MySQL spells an enum out in its type
	pending := pick(values, pendingWords)
	if initial := literals(c.Default); len(initial) > 0 {
		pending = initial[0]
	} else if t.Kind == database.MySQL && c.Default != "" && !strings.EqualFold(c.Default, "null") {
		pending = c.Default // MySQL 8 gives it bare, MariaDB quoted
	}
	done := pick(values, doneWords)
	if done == "" {
		if done = "done"; pending == strings.ToUpper(pending) {
			done = "DONE"
		}
	}
	if pending == "" || pending == done || strings.ContainsAny(pending, `'\`) {
		return mark{}, false
	}
	name := t.quote(c.Name)
	return mark{name + " = '" + pending + "'", name + " = '" + done + "'"}, true
}

func literals(sql string) (texts []string) {
	for _, m := range quotedText.FindAllStringSubmatch(sql, -1) {
		texts = append(texts, m[1])
	}
	return texts
}

// pick returns the value that spells the likeliest of the words.
func pick(values, words []string) string {
	for _, word := range words {
		if i := slices.IndexFunc(values, func(v string) bool { return strings.EqualFold(v, word) }); i >= 0 {
			return values[i]
		}
	}
	return ""
}

func (t Table) created() string {
	for _, c := range t.Columns {
		if t.isTime(c) && hasWord(c.Name, "created", "inserted", "queued") {
			return c.Name
		}
	}
	return ""
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// quote writes a column's name as SQL. No name that this package picks is a
// reserved word, so plain ones stay bare.
func (t Table) quote(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return t.delimit(name)
}

func (t Table) delimit(name string) string {
	mark := `"`
	if t.Kind == database.MySQL {
		mark = "`"
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}
