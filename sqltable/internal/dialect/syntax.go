package dialect

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/key"
)

// Syntax is how one database spells the protocol's statements.
type Syntax struct {
	Flavor sqltext.Flavor
	// Now is the database's clock, in Unix milliseconds.
	Now string
	// UTCLayout formats a time in UTC as the text of a [TimeColumn].
	UTCLayout string
	// Lock, NoWait and SkipLocked end a locking SELECT. A row that is locked makes it wait, fail, or leave the row out.
	Lock, NoWait, SkipLocked string
	// WalkIndex, if set, is a statement that keeps a planner with stale statistics from sorting a whole backlog for its first rows.
	WalkIndex string
	// TakeTurn, if set, returns the statements with which an impatient transaction waits for others that give the same number.
	// A database that finds a deadlock at once has no need of it.
	TakeTurn func(number int64, wait time.Duration) string
	// Position is the function that gives the place of its second text within its first, or 0.
	Position string
	// MaxKeys bounds the keys in one statement. MaxKeyBytes, unless it is 0, bounds the sum of their [Column.IndexBytes].
	MaxKeys, MaxKeyBytes int

	// PartialIndexes says that an index may have a condition.
	PartialIndexes bool
	// IndexEndsInKey says that an index orders its ties by the primary key, so sorting by that as well is free.
	IndexEndsInKey bool
	// ReadsItsTarget says that an UPDATE or DELETE may hold a subquery on the table that it changes.
	ReadsItsTarget bool
	// ClockStops says that the current time stays the same throughout a transaction.
	ClockStops bool
	// HasEngines says that a table may be of an engine without transactions.
	HasEngines bool
	// NameMayBeText says that a double-quoted word which names no column is taken for a string.
	NameMayBeText bool
	// OnlySchema, if set, is the one schema in which lastcall works.
	OnlySchema string
	// LooseTypes says that a column takes a value of any type, so a side table need not follow the type of the key.
	LooseTypes bool
	// NotInLooksUp says that NOT IN, over a table's integer primary key, is one look-up per row, and quicker than any other.
	NotInLooksUp bool
	// CoercesKeys says that InsertEntries cuts a key that does not fit the side table, where others would fail.
	CoercesKeys bool

	// Exact returns an expression for a column whose value survives being read and bound again.
	// Keys and hashes are made of what Exact and Zoneless read, so neither may change.
	Exact func(c *Column, ref string) string
	// Zoneless returns an expression for a column that has the same value in every session.
	Zoneless func(c *Column, ref string) string
	// Verbatim returns an expression for text that compares byte for byte, whatever the collation.
	Verbatim func(text string) string
	// Through returns a table with a hint to use the named index, where the database needs one.
	Through func(table, index string) string
	// SideDDL returns the statements that create a side table. They run in one transaction.
	SideDDL func(SideSpec) []string
	// InsertEntries adds entries and skips those that exist. It returns how many it added.
	InsertEntries func(ctx context.Context, q client.Querier, s *Statement, entries NewEntries) (int, error)
	// InsertRows adds up to MaxKeys rows to one of lastcall's own tables.
	InsertRows func(ctx context.Context, q client.Querier, s *Statement, rows NewRows) error
	// AddColumns returns the statements that add columns, each given with its type. They run in one transaction.
	AddColumns func(table string, columns []string) []string
	// Retype returns the statement that gives a column of a side table's key the type of c.
	Retype func(table, column string, c *Column) string
	// LockAndCount locks the rows of each update that nobody else has locked, and counts them. UpdateAll runs the updates. Each costs one round trip.
	LockAndCount func(ctx context.Context, q client.Querier, s *Statement, updates []Update) ([]int, error)
	UpdateAll    func(ctx context.Context, q client.Querier, s *Statement, updates []Update) error

	quote quoter
	// numbered says that placeholders are $1, $2 and so on. Such statements are prepared once, so their numbers are bound too.
	numbered bool
	// typed returns a placeholder with the type of a column.
	typed func(c *Column, placeholder string) string
	// in returns the condition that refs hold one of keys.
	in func(s *Statement, refs []string, keys []key.Key) string
	// compare returns the condition that refs compare to k as op says. op is >, < or <=.
	compare func(s *Statement, refs []string, op string, k key.Key) string
}

// Quote returns a name as an identifier.
func (x *Syntax) Quote(name string) string { return x.quote.name(name) }

// Qualify returns a table's name as an identifier, with its schema if it has one.
func (x *Syntax) Qualify(schema, name string) string { return x.quote.table(schema, name) }

// DeleteFrom begins a DELETE from a table, given also as Through returned it. A hint fits only the longer form.
func (x *Syntax) DeleteFrom(table, hinted string) string {
	if table == hinted {
		return "DELETE FROM " + table + " WHERE "
	}
	return "DELETE " + table + " FROM " + hinted + " WHERE "
}

// Statement collects the parameters of one statement. Its methods return SQL,
// and must be called in the order in which that SQL appears.
type Statement struct {
	syntax *Syntax
	key    []*Column
	args   []any
}

// Statement begins a statement on tables whose key has these columns.
func (x *Syntax) Statement(key []*Column) *Statement { return &Statement{syntax: x, key: key} }

// Args returns the parameters so far.
func (s *Statement) Args() []any { return s.args }

// Bind returns a placeholder for v.
func (s *Statement) Bind(v any) string {
	s.args = append(s.args, v)
	if s.syntax.numbered {
		return "$" + strconv.Itoa(len(s.args))
	}
	return "?"
}

// BindAs returns a placeholder for v that has the type of column c.
func (s *Statement) BindAs(c *Column, v any) string { return s.syntax.typed(c, s.Bind(v)) }

// Int returns n. Where it can, it writes the number out, which spares preparing the statement.
func (s *Statement) Int(n int64) string {
	if s.syntax.numbered {
		return s.Bind(n) + "::bigint"
	}
	return strconv.FormatInt(n, 10)
}

// SafeText is Int for text that holds neither quotes nor backslashes.
func (s *Statement) SafeText(text string) string {
	if s.syntax.numbered {
		return s.Bind(text)
	}
	return "'" + text + "'"
}

// FromNow returns the database's clock plus d.
func (s *Statement) FromNow(d time.Duration) string {
	return s.syntax.Now + " + " + s.Int(d.Milliseconds())
}

// In returns the condition that refs hold one of keys, of which there must be some.
func (s *Statement) In(refs []string, keys []key.Key) string { return s.syntax.in(s, refs, keys) }

// After returns the condition that refs come after k in key order, or a true one if k is nil.
func (s *Statement) After(refs []string, k *key.Key) string { return s.compare(refs, ">", k) }

// Before returns the condition that refs come before k in key order, or a true one if k is nil.
func (s *Statement) Before(refs []string, k *key.Key) string { return s.compare(refs, "<", k) }

// UpTo returns the condition that refs come no later than k, or a true one if k is nil.
func (s *Statement) UpTo(refs []string, k *key.Key) string { return s.compare(refs, "<=", k) }

func (s *Statement) compare(refs []string, op string, k *key.Key) string {
	if k == nil {
		return "1 = 1"
	}
	return s.syntax.compare(s, refs, op, *k)
}

// Exec runs the statement and returns the number of rows that it changed.
func (s *Statement) Exec(ctx context.Context, q client.Querier, text string) (int, error) {
	return q.Exec(ctx, text, s.args...)
}

// EachKey runs a query whose columns are a key and then rest, and calls row with each key.
func (s *Statement) EachKey(ctx context.Context, q client.Querier, text string, row func(key.Key) error, rest ...any) error {
	columns := KeyColumns(s.key)
	dest := append(make([]any, len(columns)), rest...)
	return client.EachRow(ctx, q, text, s.args, func(rows client.Rows) error {
		values, err := rows.Values()
		if err != nil {
			return err
		}
		k := key.Make(columns, values)
		if len(rest) > 0 {
			if err := rows.Scan(dest...); err != nil {
				return err
			}
		}
		return row(k)
	})
}

// Keys runs a query that selects keys.
func (s *Statement) Keys(ctx context.Context, q client.Querier, text string) (keys []key.Key, err error) {
	err = s.EachKey(ctx, q, text, func(k key.Key) error {
		keys = append(keys, k)
		return nil
	})
	return keys, err
}

// SideSpec describes a side table to SideDDL.
type SideSpec struct {
	Schema, Name, Quoted string
	// Key is the user's, which the side table repeats.
	Key []*Column
	// Body is the list of columns, with the primary key.
	Body    string
	Comment string
	// Grouped says that the table needs the unique index on claimed_group.
	Grouped bool
	// IntegerKey says that the key is one column of nothing but integers.
	IntegerKey bool
}

// ForKey returns the syntax for a table with this key. Its MaxKeys keeps within MaxKeyBytes.
func (x *Syntax) ForKey(columns []*Column) *Syntax {
	width := 0
	for _, c := range columns {
		width += c.IndexBytes
	}
	if x.MaxKeyBytes == 0 || x.MaxKeys*width <= x.MaxKeyBytes {
		return x
	}
	narrowed := *x
	narrowed.MaxKeys = x.MaxKeyBytes / width
	return &narrowed
}

// NewEntries describes the entries of one claim to InsertEntries.
type NewEntries struct {
	// Side is the side table, and Columns its columns in this order: the key's, the Own ones, the Shared ones.
	Side, Columns string
	Keys          []key.Key
	// Own has a list for each column whose value differs by entry, in the order of Keys.
	Own [][]int64
	// Shared returns the values that all the entries have, given the database's clock.
	Shared func(now string) string
	// Table is the user's table, and KeyRefs its key. The keys can be copied from there.
	Table   string
	KeyRefs []string
	// Unopposed says that none of the entries is expected to exist. If one does, the statement
	// may fail as a [Duplicate] and add nothing, but only where it commits by itself.
	Unopposed bool
}

// Update is one of several updates, of different side tables, that travel together.
type Update struct {
	// Table is quoted, and Key is the columns of its key.
	Table string
	Key   []*Column
	// Due returns the new value of due_ms, and Where the condition. Each column in it must have the prefix.
	Due   func(*Statement) string
	Where func(s *Statement, prefix string) string
}

// quoter is the character that encloses an identifier.
type quoter string

const (
	doubleQuote quoter = `"`
	backtick    quoter = "`"
)

func (q quoter) name(name string) string {
	mark := string(q)
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

func (q quoter) table(schema, name string) string {
	if schema == "" {
		return q.name(name)
	}
	return q.name(schema) + "." + q.name(name)
}
