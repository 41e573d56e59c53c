package sqltable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/task"
)

// Findings are what [Table.Check] learned.
type Findings[T any] struct {
	// Key names the key's columns, and Columns the delivered values.
	Key, Columns []string
	Backlog      task.Backlog
	// Sample is the first pending row that is not dead, as a handler would get it, or nil. Its ID is made up.
	Sample *task.Item[T]
	// Advice lists what works but should be mended, such as a missing index, each with its fix.
	Advice []string

	// SideTable is the side table's quoted name, and SideTableDDL the statements that create it.
	SideTable       string
	SideTableExists bool
	SideTableDDL    []string
	// OtherSideTables are the quoted names of other side tables made for this table.
	// One that no task uses is an orphan, left by a task that was renamed or removed.
	OtherSideTables []string
}

// Check validates the configuration against the live database, for the task of that name,
// and changes nothing. Its faults are joined [lastcall.ConfigError] values; Key and Columns
// are filled in as far as they are known even then.
func (t *Table[T]) Check(ctx context.Context, taskName string) (Findings[T], error) {
	var found Findings[T]
	l, sideExists, err := t.verify(ctx, taskName)
	if l != nil {
		found.Key, found.Columns = namesOf(l.key), l.outputNames()
	}
	if err != nil {
		return found, err
	}
	found.SideTable, found.SideTableExists, found.SideTableDDL, found.Advice = l.side, sideExists, l.sideDDL(), l.advice(ctx, t.db)

	s := newSession[T](t.db, l, lastcall.Logger(ctx))
	defer s.shared.leave(s.store)
	s.sideMissing = !sideExists
	if found.Backlog, err = s.Backlog(ctx); err != nil {
		return found, err
	}
	keys, err := l.args().keys(ctx, t.db, "SELECT "+l.selectKey+" FROM "+l.table+" WHERE "+s.pendingAndAlive()+" ORDER BY "+l.order+" LIMIT 1")
	if err != nil {
		return found, err
	}
	rows, err := s.readValues(ctx, s.reader, keys, 0)
	if err != nil {
		return found, err
	}
	for k, row := range rows {
		if row.err != nil {
			found.Advice = append(found.Advice, fmt.Sprintf("the first pending row, %v, would be dead at once: %v", k, row.err))
		} else {
			found.Sample = &task.Item[T]{Value: *row.value, ID: deliveryID(0, k), Key: k.String(), Attempt: 1}
		}
	}

	comments, err := l.dialect.comments(ctx, t.db, l.sideSchema)
	for name, comment := range comments {
		if identity, ours := parseSideComment(comment); ours && identity.Get("table") == l.rel.name && name != l.sideName {
			found.OtherSideTables = append(found.OtherSideTables, l.syntax.qualify(l.sideSchema, name))
		}
	}
	slices.Sort(found.OtherSideTables)
	return found, err
}

func isConfigFault(err error) bool { return errors.Is(err, lastcall.ErrConfig) }

// verify finds every fault of the configuration, with reads alone. The layout is sound only if there is none.
func (t *Table[T]) verify(ctx context.Context, taskName string) (l *layout, sideExists bool, err error) {
	err = untilFree(ctx, t.db, t.cfg.Dialect, func() error {
		var f faults
		var err error
		l, f, err = resolve(ctx, t.db, t.cfg, taskName, reflect.TypeFor[T](), t.registered())
		if l == nil {
			return errors.Join(err, f.err())
		}
		if err := l.trySQL(ctx, t.db, &f); err != nil {
			return err
		}
		if l.key != nil && (l.group != nil || l.cfg.OrderedBy == "") {
			if sideExists, err = l.checkSide(ctx, t.db); isConfigFault(err) {
				f = append(f, err)
			} else if err != nil {
				return err
			}
		}
		return f.err()
	})
	return l, sideExists, err
}

// untilFree repeats reads that a locked SQLite file refuses.
func untilFree(ctx context.Context, db *sql.DB, name Dialect, read func() error) error {
	for tries := 0; ; tries++ {
		err := read()
		if d, _ := dialectOf(db, name); err == nil || isConfigFault(err) || d.classify(err) != classConflict || !backOff(ctx, tries) {
			return err
		}
	}
}

// try checks a statement without running it.
func (a *args) try(ctx context.Context, db *sql.DB, statement string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // nothing ran
	return a.dialect.try(ctx, tx, statement, a.values)
}

// trySQL has the database check each piece of raw SQL by itself, so that a fault names its field.
func (l *layout) trySQL(ctx context.Context, db *sql.DB, f *faults) error {
	var outage error
	try := func(field, privilege, shown string, build func(*args) string) bool {
		a := l.args()
		err := a.try(ctx, db, build(a))
		if err == nil {
			return true
		}
		switch class := l.dialect.classify(err); {
		case class == classOutage || class == classConflict:
			outage = err
		case class == classDenied && privilege != "":
			f.add(field, "%v; run: %s", err, l.dialect.grant(ctx, db, privilege, l.table))
		case class == classDenied:
			f.add(field, "%v; GRANT that privilege to the database's user", err)
		default:
			f.add(field, "the database refuses %q: %v (%s has %s)", shown, err, l.table, list(l.rel.columnNames()))
		}
		return false
	}
	fixed := func(statement string) func(*args) string { return func(*args) string { return statement } }
	from, none := " FROM "+l.table, " WHERE 1 = 0"
	needed := "SELECT, UPDATE"
	if l.cfg.Delete {
		needed += ", DELETE"
	}
	if !try("Table", needed, l.cfg.Table, fixed("SELECT "+list(append(mapped(l.inputs, l.ref), "1"))+from)) {
		return outage
	}
	if l.condition != nil {
		try("Pending", "", l.cfg.Pending, fixed("SELECT 1"+from+" WHERE "+l.pending))
		l.checkQuotedNames(f, "Pending", l.condition)
	}
	if l.order != list(l.keyRefs) {
		try("Sort", "", l.cfg.Sort, fixed("SELECT 1"+from+" ORDER BY "+l.order))
	}
	for _, o := range l.outputs {
		if o.column == nil {
			try("Select", "", o.sql, fixed("SELECT "+o.sql+from))
		}
	}
	set := func(clause fragment) func(*args) string {
		return func(a *args) string {
			return "UPDATE " + l.table + " SET " + a.bindParams(clause, new(receipt), nil) + none
		}
	}
	if l.done != nil {
		try("Done", "UPDATE", l.cfg.Done, set(l.done))
	}
	if l.failed != nil {
		try("Failed", "UPDATE", l.cfg.Failed, set(l.failed))
	}
	if l.cfg.Delete && try("Delete", "DELETE", "DELETE", fixed("DELETE"+from+none)) && (l.version != nil || len(l.statements) > 0) {
		try("Table", "UPDATE", "a locking read", fixed("SELECT 1"+from+none+l.syntax.lock))
	}
	for _, statements := range l.statements {
		for i, statement := range statements {
			if statement != nil {
				try(fmt.Sprintf("SQL[%d]", i), "", statement.String(), func(a *args) string { return a.bindParams(statement, new(receipt), nil) })
			}
		}
	}
	return outage
}

// checkQuotedNames catches what SQLite lets through: it reads a misspelt "name" as a string,
// and the condition would then quietly match no row or every row.
func (l *layout) checkQuotedNames(f *faults, field string, condition fragment) {
	if l.syntax.name != SQLite || condition.hasSubquery() {
		return
	}
	for _, t := range condition {
		if t.Kind == sqltext.Quoted && l.rel.column(t.Name()) == nil && !strings.EqualFold(t.Name(), l.rel.name) {
			f.add(field, "%s has no column %s; text goes in single quotes", l.table, t.Text)
		}
	}
}
