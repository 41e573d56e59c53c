package sqltable

import (
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// Config describes a table and what pending means in it.
//
// Names are looked up in the catalogue and quoted for you. Pending, Done, Failed, Sort and
// the expressions of Select are raw SQL; the table is never aliased, so subqueries can name it.
type Config struct {
	// Table is a name, with its schema if needed: notifications, app."OutboxEvent".
	Table string
	// Schedule makes work at set times, in place of Table. The items are then [Firing] or [Row].
	// Of the other fields only SideSchema, History, Lease and Dialect apply.
	Schedule *Schedule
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
	// PartitionBy names a column whose equal values form a partition, such as a customer. NULL is one too.
	// Partitions that have work take turns, and the task bounds each one; see [task.Config].PartitionWorkers.
	PartitionBy string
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

	// SideSchema keeps the side table in a schema of its own (a database, on MySQL), out of the sight of migration tools.
	// It is created if it is missing. A side table that the task has in another schema must be moved first; the fault says how.
	SideSchema string
	// SideTable names the task's own table. The default is lastcall_ and the task's name, beside Table.
	SideTable string
	// History is how long to keep an entry for every attempt, in a table beside the side table; see [task.Task.Story].
	// An entry commits with its outcome, and holds none of the row's values but its key. Zero keeps none.
	History time.Duration
	// Lease is how long a row stays with a process that has died or frozen. The default is 10 s.
	Lease time.Duration
	// Notify wakes an idle task when any client commits to the table, on PostgreSQL. It needs the trigger that [Table.DDL]
	// returns, pgx as the driver, and no pooler in between; [Table.Check] says what is missing. Polling goes on in any case.
	// The tasks on one pool keep one of its connections for it.
	Notify bool
	// Dialect is needed only for a wrapped driver, whose type does not tell.
	Dialect Dialect
}

// Expr is an SQL expression that is delivered under a name.
type Expr struct {
	Name string
	SQL  string
}

func (c Config) internal() schema.Config {
	return schema.Config{
		Table: c.Table, Key: c.Key,
		Pending: c.Pending, Done: c.Done, Delete: c.Delete, Notify: c.Notify, Failed: c.Failed,
		Sort: c.Sort, OrderedBy: c.OrderedBy, PartitionBy: c.PartitionBy, Version: c.Version, Created: c.Created,
		Columns: c.Columns, Select: lists.Map(c.Select, func(e Expr) schema.Expr { return schema.Expr(e) }),
		JSON: c.JSON, Unwatched: c.Unwatched, MaxRowBytes: c.MaxRowBytes,
		SideSchema: c.SideSchema, SideTable: c.SideTable, Lease: c.Lease, History: c.History,
	}
}
