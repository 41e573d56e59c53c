package sqltable

import (
	"errors"
	"fmt"
	"time"

	"github.com/lastcall/lastcall"
)

// Dialect names a kind of database.
type Dialect string

// The dialects. MySQL covers MariaDB.
const (
	SQLite   Dialect = "sqlite"
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql"
)

const (
	defaultLease       = 10 * time.Second
	minLease           = 100 * time.Millisecond
	defaultMaxRowBytes = 4 << 20
)

// Config describes a table and what pending means in it.
//
// Names are looked up in the catalogue and quoted for you. Pending, Done, Failed, Sort and
// the expressions of Select are raw SQL; the table is never aliased, so subqueries can name it.
type Config struct {
	// Table is a name, with its schema if needed: notifications, app."OutboxEvent".
	Table string
	// Key names columns that have a unique index and never change. The default is the primary key.
	Key []string

	// Pending is the condition of a row that needs work: pushed = 0. It is optional with Delete.
	Pending string
	// Done is the SET clause that marks a row, and must make Pending false: pushed = 1.
	// It may use :lastcall_status and :lastcall_response; see [SetResponse].
	Done string
	// Delete removes finished rows, in place of Done.
	Delete bool
	// Failed is a SET clause applied when a row dies. It may use :lastcall_error and :lastcall_attempt.
	// If it makes Pending false the row leaves the task, and the list of dead rows.
	Failed string

	// Sort is the ORDER BY of finding rows, with the key as tie-break. Across workers it is best effort.
	Sort string
	// OrderedBy names a column whose equal values form a group. A group's rows run one at a time, in
	// order, across processes; a waiting or dead row holds back the later ones. NULL forms no group.
	// It needs Sort unless the key is one integer.
	OrderedBy string
	// Version names a column that changes with every edit. A row edited in flight then goes again, under a new id.
	Version string
	// Created names a time column that gives the age of the oldest pending row.
	// Without it that age runs from when this process first saw the row at the head.
	Created string

	// Columns are those to deliver. The default is all for a [Row], and those that a struct's db tags name.
	Columns []string
	// Select delivers expressions, in place of Columns.
	Select []Expr
	// JSON names the values of a [Row] that are JSON stored as text.
	JSON []string
	// Unwatched names delivered columns whose change is no edit of the work, such as another task's mark.
	// An edit revives a dead row and, on SQLite without AUTOINCREMENT, sends a row in flight again.
	Unwatched []string
	// MaxRowBytes bounds a row's delivered values; a larger row is dead. The default is 4 MiB.
	MaxRowBytes int

	// SideTable names the task's own table. The default is lastcall_ and the task's name, beside Table.
	SideTable string
	// Lease is how long a row stays with a process that has died or frozen. The default is 10 s.
	Lease time.Duration
	// Dialect is needed only for a wrapped driver, whose type does not tell.
	Dialect Dialect
}

// Expr is an SQL expression that is delivered under a name.
type Expr struct {
	Name string
	SQL  string
}

// faults collects everything wrong with a Config, so that it can be told at once.
type faults []error

func (f *faults) add(field, format string, args ...any) {
	*f = append(*f, &lastcall.ConfigError{Field: field, Problem: fmt.Sprintf(format, args...)})
}

func (f faults) err() error { return errors.Join(f...) }

// check finds the faults that show without a database.
func (c Config) check(f *faults) {
	if c.Pending == "" && !c.Delete {
		f.add("Pending", "give the condition of a row that needs work, such as pushed = 0")
	}
	if c.Done == "" && !c.Delete {
		f.add("Done", "give the SET clause that marks a finished row, such as pushed = 1, or delete finished rows")
	}
	if c.Done != "" && c.Delete {
		f.add("Delete", "a finished row is either marked or deleted; drop one of the two")
	}
	if len(c.Columns) > 0 && len(c.Select) > 0 {
		f.add("Select", "it stands in place of the list of columns; drop one of the two")
	}
	if c.Lease != 0 && c.Lease < minLease {
		f.add("Lease", "%v is too short to renew; give at least %v", c.Lease, minLease)
	}
	if c.MaxRowBytes < 0 {
		f.add("MaxRowBytes", "%d is negative; leave it out for the default", c.MaxRowBytes)
	}
}
