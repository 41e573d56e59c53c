package sqltable

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// layout is a Config resolved against the catalogue: every name quoted, every choice made. It never changes.
type layout struct {
	cfg     Config
	task    string
	dialect dialect
	syntax  *syntax
	rel     *relation
	lease   time.Duration

	table      string // quoted
	tableByKey string // the table, with a hint to use the key's index where the database needs one
	key        []*column
	keyRefs    []string
	selectKey  string // the key, as a select list
	order      string // the ORDER BY of finding

	// pending is for finding. stillPending is the same condition in a form that no index serves,
	// for statements by key: on stale statistics a planner would rather read every pending row.
	pending, stillPending string
	condition             fragment
	done, failed          fragment
	statements            [][]fragment // one list per call of Table.SQL
	paramColumns          map[string]output

	group, version, created *column
	outputs                 []output  // what is delivered
	inputs                  []*column // the columns that the outputs are made of
	watched                 []*column // those of them whose change is an edit

	sideSchema, sideName string
	side, sideByKey      string
	sideKey              []string
	selectSideKey        string
}

// output is one value that is read from a row.
type output struct {
	name   string
	sql    string
	column *column // nil for an expression
	json   bool
	field  []int // its place in a struct
}

func (l *layout) ref(c *column) string   { return l.table + "." + l.syntax.quote(c.Name) }
func (l *layout) exact(c *column) string { return l.dialect.exact(c, l.ref(c)) }

// fingerprinted reports whether a row can be told from a later one with the same key.
func (l *layout) fingerprinted() bool { return l.version != nil || l.rel.reusesKeys }

// resolver builds a layout, and collects the faults on the way.
type resolver struct {
	*layout
	faults
}

// resolve looks cfg up in the catalogue. The layout is nil if the faults leave too little to check further.
func resolve(ctx context.Context, db *sql.DB, cfg Config, task string, item reflect.Type, statements [][]string) (*layout, faults, error) {
	var r resolver
	cfg.check(&r.faults)
	d, err := dialectOf(db, cfg.Dialect)
	if err != nil {
		return nil, append(r.faults, err), nil
	}
	rel, err := findTable(ctx, db, d, cfg.Table)
	if isConfigFault(err) {
		return nil, append(r.faults, err), nil
	} else if err != nil {
		return nil, nil, err
	}
	cfg.MaxRowBytes = cmp.Or(cfg.MaxRowBytes, defaultMaxRowBytes)
	r.layout = &layout{cfg: cfg, task: task, dialect: d, syntax: d.syntax(), rel: rel, lease: cmp.Or(cfg.Lease, defaultLease)}
	r.table = r.syntax.qualify(rel.schema, rel.name)
	r.tableByKey = r.table
	if rel.unfit != "" {
		r.add("Table", "%s cannot be used: %s", r.table, rel.unfit)
		return nil, r.faults, nil
	}

	r.resolveKey()
	r.group = r.optionalColumn("OrderedBy", cfg.OrderedBy)
	r.version = r.optionalColumn("Version", cfg.Version)
	r.created = r.optionalColumn("Created", cfg.Created)
	r.resolveSQL()
	r.resolveOutputs(item)
	r.resolveStatements(statements)
	r.resolveSide()
	return r.layout, r.faults, nil
}

func (r *resolver) optionalColumn(field, name string) *column {
	if name == "" {
		return nil
	}
	return r.requiredColumn(field, name)
}

func (r *resolver) requiredColumn(field, name string) *column {
	c := r.rel.column(name)
	if c == nil {
		r.add(field, "%s has no column %q; it has %s", r.table, name, list(r.rel.columnNames()))
	}
	return c
}

func (r *resolver) resolveKey() {
	names := r.cfg.Key
	if i := slices.IndexFunc(r.rel.indexes, func(ix *index) bool { return ix.primary }); len(names) == 0 && i >= 0 {
		names = r.rel.indexes[i].columns
	}
	if len(names) == 0 {
		hint := "add a unique index on columns that identify a row, and name them as the key"
		if i := slices.IndexFunc(r.rel.indexes, (*index).identifies); i >= 0 {
			hint = "name the columns of a unique index as the key, such as " + list(r.rel.indexes[i].columns)
		}
		r.add("Key", "%s has no primary key; %s", r.table, hint)
		return
	}
	key := mapped(names, func(name string) *column { return r.requiredColumn("Key", name) })
	if slices.Contains(key, nil) {
		return
	}
	if i := slices.IndexFunc(key, func(c *column) bool { return c.inexact }); i >= 0 {
		r.add("Key", "%s is a %s, which does not compare exactly; name other columns as the key", key[i].Name, key[i].Type)
		return
	}
	if names = namesOf(key); len(setOf(names)) < len(names) {
		r.add("Key", "a column is named twice in %s", list(names))
		return
	}
	i := slices.IndexFunc(r.rel.indexes, func(ix *index) bool {
		return ix.identifies() && !slices.ContainsFunc(ix.columns, func(name string) bool { return !slices.Contains(names, name) })
	})
	if i < 0 {
		r.add("Key", "%s is not unique in %s; name another key, or run: CREATE UNIQUE INDEX %s ON %s (%s)", list(names), r.table,
			r.syntax.quote(r.rel.name+"_lastcall_key"), r.table, list(mapped(names, r.syntax.quote)))
		return
	}
	r.key, r.keyRefs, r.selectKey = key, mapped(key, r.ref), list(mapped(key, r.exact))
	if r.syntax.name == MySQL { // a scan, which it prefers on a small table, would wait on rows that are not ours
		r.tableByKey += " FORCE INDEX (" + r.syntax.quote(r.rel.indexes[i].name) + ")"
	}
}

// parse checks one piece of raw SQL, which may use only the allowed parameters.
func (r *resolver) parse(field, text string, allowed ...string) fragment {
	if text == "" {
		return nil
	}
	f, err := parseFragment(text, r.syntax.flavor)
	if err != nil {
		r.add(field, "%q: %v", text, err)
	}
	for _, name := range f.params() {
		if len(allowed) == 0 {
			r.add(field, "there are no parameters here, so :%s has no value; name the column without the colon", name)
			return nil
		} else if !slices.Contains(allowed, name) {
			r.add(field, ":%s is not known here; use :%s", name, strings.Join(allowed, ", :"))
			return nil
		}
	}
	return f
}

func (r *resolver) resolveSQL() {
	r.condition = r.parse("Pending", r.cfg.Pending)
	r.pending = "(" + cmp.Or(r.condition.String(), "1 = 1") + ")"
	r.stillPending = "CASE WHEN " + r.pending + " THEN 1 ELSE 0 END = 1"
	for _, c := range r.key {
		if c.Nullable {
			r.pending += " AND " + r.ref(c) + " IS NOT NULL"
		}
	}
	r.done = r.parse("Done", r.cfg.Done, paramStatus, paramResponse, paramAttempt, paramID)
	r.failed = r.parse("Failed", r.cfg.Failed, ownParams...)
	r.order = list(r.keyRefs)
	if sort := r.parse("Sort", r.cfg.Sort); sort != nil {
		r.order = strings.TrimSuffix(sort.String()+", "+r.order, ", ")
	}
	if r.group != nil && r.key != nil && r.cfg.Sort == "" && !r.integerKey() {
		r.add("OrderedBy", "the key is not one integer, so it says nothing of order; add a sort, such as created_at")
	}
}

func (l *layout) integerKey() bool {
	return len(l.key) == 1 && (l.key[0].dense || l.syntax.name == SQLite && strings.Contains(strings.ToUpper(l.key[0].Type), "INT"))
}

func (r *resolver) resolveOutputs(item reflect.Type) {
	plain := func(name string, c *column) output { return output{name: name, sql: r.ref(c), column: c} }
	field, mentions := "Columns", map[string]fragment{}
	for _, name := range r.cfg.Columns {
		if c := r.requiredColumn(field, name); c != nil {
			r.outputs = append(r.outputs, plain(c.Name, c))
		}
	}
	for _, e := range r.cfg.Select {
		field = "Select"
		if e.Name == "" || e.SQL == "" {
			r.add(field, "each entry needs a name and an expression")
		} else if c := r.rel.column(e.SQL); c != nil {
			r.outputs = append(r.outputs, plain(e.Name, c))
		} else if f := r.parse(field, e.SQL); f != nil {
			r.outputs, mentions[e.Name] = append(r.outputs, output{name: e.Name, sql: "(" + f.String() + ")"}), f
		}
	}
	listed := len(r.cfg.Columns)+len(r.cfg.Select) > 0
	if !listed {
		r.outputs = mapped(r.rel.columns, func(c *column) output { return plain(c.Name, c) })
	}
	names := r.outputNames()
	if len(setOf(names)) < len(names) {
		r.add(field, "a name is used twice in %s", list(names))
	}

	if item == reflect.TypeFor[Row]() {
		r.markJSON()
	} else {
		r.matchFields(item, listed)
	}
	for _, c := range r.rel.columns {
		if slices.ContainsFunc(r.outputs, func(o output) bool { return o.column == c || mentions[o.name].mentions(c) }) {
			r.inputs = append(r.inputs, c)
		}
	}
	unwatched := mapped(r.cfg.Unwatched, func(name string) *column { return r.requiredColumn("Unwatched", name) })
	_, r.watched = partition(r.inputs, func(c *column) bool { return slices.Contains(unwatched, c) || slices.Contains(r.key, c) })
}

func (l *layout) outputNames() []string {
	return mapped(l.outputs, func(o output) string { return o.name })
}

func (l *layout) outputIndex(name string) int {
	if i := slices.Index(l.outputNames(), name); i >= 0 {
		return i
	}
	return slices.IndexFunc(l.outputs, func(o output) bool { return strings.EqualFold(o.name, name) })
}

func (r *resolver) markJSON() {
	for _, name := range r.cfg.JSON {
		if i := r.outputIndex(name); i >= 0 {
			r.outputs[i].json = true
		} else {
			r.add("JSON", "%q is not among the delivered values: %s", name, list(r.outputNames()))
		}
	}
	for i, o := range r.outputs {
		if o.column != nil && o.column.kind == kindArray {
			r.outputs[i].sql = "to_json(" + o.sql + ")"
		}
	}
}

// matchFields keeps the outputs that a struct's db tags name.
func (r *resolver) matchFields(item reflect.Type, listed bool) {
	if item.Kind() != reflect.Struct {
		r.add("Columns", "the item type %v is neither a struct with db tags nor sqltable.Row", item)
		return
	}
	var matched []output
	tagged := false
	for _, f := range reflect.VisibleFields(item) {
		name, _, _ := strings.Cut(f.Tag.Get("db"), ",")
		if name == "" || name == "-" {
			continue
		}
		tagged = true
		_, err := reflect.New(item).Elem().FieldByIndexErr(f.Index)
		switch i := r.outputIndex(name); {
		case !f.IsExported() || err != nil:
			r.add("Columns", "%v.%s cannot be set; export it, and embed no pointer", item, f.Name)
		case i >= 0:
			o := r.outputs[i]
			o.field = f.Index
			matched = append(matched, o)
		case !listed || len(r.cfg.Select) > 0:
			r.add("Columns", "%v.%s has the tag db:%q, but there is only %s", item, f.Name, name, list(r.outputNames()))
		}
	}
	if !tagged && item.NumField() > 0 {
		r.add("Columns", "no field of %v has a db tag; write, say, ID int64 `db:\"id\"`", item)
	}
	r.outputs = matched
}

// resolveStatements gives every :name of Table.SQL a value: a delivered one, or any column of the table.
func (r *resolver) resolveStatements(statements [][]string) {
	r.paramColumns = map[string]output{}
	for _, texts := range statements {
		var parsed []fragment
		for i, text := range texts {
			field := fmt.Sprintf("SQL[%d]", i)
			f, err := parseFragment(text, r.syntax.flavor)
			if err != nil {
				r.add(field, "%q: %v", text, err)
			}
			for _, name := range f.params() {
				o := output{column: r.rel.column(name)}
				if i := r.outputIndex(name); i >= 0 {
					o = r.outputs[i]
				}
				switch {
				case slices.Contains(ownParams, name) && name != paramError:
				case o.column != nil:
					r.paramColumns[name] = output{sql: r.exact(o.column), column: o.column}
				case o.sql != "":
					r.paramColumns[name] = output{sql: r.dialect.exact(new(column), o.sql)}
				default:
					r.add(field, ":%s is not a column of %s; it has %s", name, r.table, list(r.rel.columnNames()))
					f = nil
				}
			}
			parsed = append(parsed, f)
		}
		r.statements = append(r.statements, parsed)
	}
}
