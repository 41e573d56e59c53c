package propose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/database"
)

// table is what is known of the user's table.
type table struct {
	dialect
	name    string // as the user wrote it
	from    string // as SQL
	key     []string
	columns []column
	// predicates are the conditions of its partial indexes.
	predicates []string
	// unread says why the rows could not be sampled, if they could not.
	unread error
	// offUTC says that the session's clock is not UTC.
	offUTC bool
	// offURLZone says that it is not in the zone that the URL names for DATETIME values.
	offURLZone bool
	// sideSchema is a schema that lastcall could keep its own tables in, or empty.
	sideSchema string
}

type column struct {
	name, sqlType string
	nullable      bool
	// initial is the default, without quotes or a cast. It is empty if there is none.
	initial string
	// allowed are the values of its enum or its check constraint.
	allowed []string
	// seen are some of the values that rows hold, as text, those of the newest rows first.
	seen []string
}

var (
	timeType    = regexp.MustCompile(`(?i)^(timestamp|date)[^[]*$`)
	boolType    = regexp.MustCompile(`(?i)^bool(ean)?$`)
	integerType = regexp.MustCompile(`(?i)^(tiny|small|medium|big)?int(eger|[248])?\b[^[]*$`)
	textType    = regexp.MustCompile(`(?i)^(n?(var)?char|(tiny|medium|long|ci)?text|enum\(|string|$)`)
	number      = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
)

func (c column) isInteger() bool { return integerType.MatchString(c.sqlType) }
func (c column) isText() bool {
	return textType.MatchString(c.sqlType) && !strings.HasSuffix(c.sqlType, "[]")
}

// values returns every value that the column is known to take.
func (c column) values() (values []string) {
	for _, v := range slices.Concat(c.seen, c.allowed, []string{c.initial}) {
		if v != "" && !slices.Contains(values, v) {
			values = append(values, v)
		}
	}
	return values
}

// dialect writes SQL for one kind of database.
type dialect struct{ kind database.Kind }

func (d dialect) pick(sqlite, postgres, mysql string) string {
	return map[database.Kind]string{database.SQLite: sqlite, database.Postgres: postgres, database.MySQL: mysql}[d.kind]
}

var (
	plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
	// reserved are words that a database keeps for itself, and that may name a time or a state.
	reserved = strings.Fields(`create trigger before ignore lock delayed when end from to key order group check action current_time current_date current_timestamp`)
)

// quote writes the name of a column as SQL, bare if it can.
func (d dialect) quote(name string) string {
	if plainName.MatchString(name) && !slices.Contains(reserved, name) {
		return name
	}
	return d.delimit(name)
}

func (d dialect) delimit(name string) string {
	mark := d.pick(`"`, `"`, "`")
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// literal writes one of c's values as SQL.
func (d dialect) literal(c column, value string) string {
	// A SQLite column without a type converts nothing, and its numbers are most likely stored as such.
	if number.MatchString(value) && (!c.isText() || c.sqlType == "") {
		return value
	}
	return "'" + strings.NewReplacer(`'`, `''`, `\`, d.pick(`\`, `\`, `\\`)).Replace(value) + "'"
}

// among writes the condition that c has one of the values.
func (d dialect) among(c column, values ...string) string {
	literals := make([]string, len(values))
	for i, v := range values {
		literals[i] = d.literal(c, v)
	}
	if len(values) == 1 {
		return d.quote(c.name) + " = " + literals[0]
	}
	return d.quote(c.name) + " IN (" + strings.Join(literals, ", ") + ")"
}

var hasOr = regexp.MustCompile(`(?i)\bOR\b`)

// all joins conditions with AND, and skips empty ones.
func all(conditions ...string) string {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(c string) bool { return c == "" })
	for i, c := range conditions {
		if len(conditions) > 1 && hasOr.MatchString(c) {
			conditions[i] = "(" + c + ")"
		}
	}
	return strings.Join(conditions, " AND ")
}

func (t table) column(name string) *column {
	return &t.columns[slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })]
}

// newest returns a query for expressions of the table's last rows, or of any rows if it has no key.
func (t table) newest(expressions string, rows int) string {
	order, separator := "", " ORDER BY "
	for _, name := range t.key {
		order += separator + t.from + "." + t.delimit(name) + " DESC"
		separator = ", "
	}
	return fmt.Sprintf("SELECT %s FROM %s%s LIMIT %d", expressions, t.from, order, rows)
}
