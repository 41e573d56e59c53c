package assemble

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/destination"
	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// connsPerTask covers a task's own claiming, completing and renewing.
const connsPerTask = 4

// tableWorker stands behind a task that reads a table.
type tableWorker struct {
	lateSource[sqltable.Row, connectedTable]

	plan      *Plan
	name, key string
	cfg       config.Task
	store     *store                                 // nil if at fault
	dest      *destination.Destination[sqltable.Row] // nil if at fault, or if sql is all there is
}

type connectedTable struct {
	*sqltable.Table[sqltable.Row]
	statements handler[sqltable.Row]
}

func (p *Plan) planTable(name string, c config.Task, opts Options) (worker, *task.Task) {
	w := &tableWorker{plan: p, name: name, key: "tasks." + name, cfg: c}
	if c.Database != "" {
		w.store = p.store(w.key+".database", c.Database)
	} else {
		w.store = p.store("database", p.file.Database)
	}
	if w.store != nil {
		w.store.conns += connsPerTask
		if c.SQL != nil {
			w.store.conns += max(c.Workers, 1)
		}
	}
	w.dest = planDestination(p, name, c, destination.ForRows)

	cfg := taskConfig[sqltable.Row](name, c, w, opts)
	switch {
	case w.dest != nil:
		deliverTo(&cfg, w.dest)
		if c.SQL != nil {
			thenEach(&cfg, w.runStatements)
		}
	case c.Batch > 0:
		cfg.HandleBatch = func(ctx context.Context, items []task.Item[sqltable.Row]) error {
			return each(ctx, items, nil, w.runStatements)
		}
	default:
		cfg.Handle = w.runStatements
	}
	return w, task.New(cfg)
}

func (w *tableWorker) runStatements(ctx context.Context, item task.Item[sqltable.Row]) error {
	return w.source.Load().statements(ctx, item)
}

func (w *tableWorker) connect(ctx context.Context, why purpose) problems {
	if w.store == nil {
		return place(w.plan.file, "database", errors.New("missing or at fault; see lastcall check"))
	}
	db, err := w.store.open(ctx, why)
	if err != nil {
		return place(w.plan.file, w.store.key, err).asAbsences()
	}
	c := w.cfg
	cfg := sqltable.Config{
		Table: c.Table, Key: c.Key, Pending: c.Pending, Done: c.Done, Delete: c.Delete, Failed: c.Failed,
		Sort: c.Sort, OrderedBy: c.OrderedBy, Version: c.Version, Created: c.Created, Columns: c.Columns,
		JSON: c.JSON, MaxRowBytes: int(c.MaxRowBytes), SideTable: c.SideTable, Lease: c.Lease,
	}
	cfg.Unwatched = w.othersMarks(ctx, db)
	for _, e := range c.Select {
		cfg.Select = append(cfg.Select, sqltable.Expr{Name: e.Name, SQL: e.Value})
	}
	table := connectedTable{Table: sqltable.New[sqltable.Row](db, cfg)}
	if c.SQL != nil && why != forMending && len(w.plan.faults.At(w.key+".sql")) == 0 {
		table.statements = table.SQL(c.SQL...)
	}
	w.source.Store(&table)
	return nil
}

// othersMarks returns the columns of this task's table that the file's other tasks set.
func (w *tableWorker) othersMarks(ctx context.Context, db *sql.DB) (columns []string) {
	file := w.plan.file
	var table sqltable.Description
	for _, other := range file.Tasks {
		if other.Name == w.name || !strings.EqualFold(other.Value.Table, w.cfg.Table) || file.DatabaseOf(other.Value) != file.DatabaseOf(w.cfg) {
			continue
		}
		if table.Name == "" {
			table, _ = sqltable.Describe(ctx, db, "", w.cfg.Table) // Check tells of any fault, as it does below
		}
		flavor := map[sqltable.Dialect]sqltext.Flavor{sqltable.Postgres: sqltext.Postgres, sqltable.MySQL: sqltext.MySQL}[table.Dialect]
		clauses, _ := sqltext.Scan(other.Value.Done+"\n,"+other.Value.Failed, flavor)
		for _, name := range sqltext.Assigned(clauses) {
			if slices.ContainsFunc(table.Columns, func(c sqltable.Column) bool { return strings.EqualFold(c.Name, name) }) {
				columns = append(columns, name)
			}
		}
	}
	return columns
}

func (w *tableWorker) verify(ctx context.Context, why purpose) (TaskFindings, problems) {
	findings, file := TaskFindings{Name: w.name, Table: w.cfg.Table}, w.plan.file
	if w.store == nil || len(w.plan.sourceFaults(w.name)) > 0 {
		return findings, nil
	}
	if found := w.connect(ctx, why); len(found) > 0 {
		return findings, found
	}
	seen, err := w.source.Load().Check(ctx, w.name)
	found := placeChecked(file, w.key, err)
	if len(seen.Columns) > 0 {
		found = append(found, openDestination(ctx, file, w.key, w.dest, seen.Columns)...)
	}
	if len(found) > 0 {
		return findings, found
	}
	findings.Database, findings.Key, findings.Columns = w.store.name, seen.Key, seen.Columns
	findings.Pending, findings.Capped, findings.Dead = seen.Backlog.Pending, seen.Backlog.Capped, seen.Backlog.Dead
	// A run switches SQLite to WAL itself, unless the URL chose otherwise.
	findings.Advice = slices.DeleteFunc(seen.Advice, func(advice string) bool { return strings.Contains(advice, "PRAGMA journal_mode") })
	findings.SideTable, findings.SideTableDDL = seen.SideTable, seen.SideTableDDL
	findings.otherSideTables = seen.OtherSideTables
	if seen.Sample != nil && why == forChecking {
		if findings.Sample, err = w.render(*seen.Sample); err != nil {
			findings.Advice = append(findings.Advice, fmt.Sprintf("the first pending row, %s, would be dead at once: %v", seen.Sample.Key, err))
		}
	}
	return findings, nil
}

func (w *tableWorker) render(item task.Item[sqltable.Row]) (string, error) {
	if w.dest != nil {
		return w.dest.Render(item)
	}
	row, err := item.Value.MarshalJSON()
	if err != nil {
		return "", nil //nolint:nilerr // statements bind the values, and need no JSON
	}
	return fmt.Sprintf("sql, with %.2000s", row), nil
}

func (w *tableWorker) close() error {
	if w.dest == nil {
		return nil
	}
	return w.dest.Close()
}
