package assemble

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/internal/destination"
	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// connsPerTask covers a task's own claiming, completing and renewing.
const connsPerTask = 4

// tablePipeline stands behind a task that reads a table or a schedule.
type tablePipeline struct {
	entry  entry
	faults *planFaults
	work   *task.Task
	store  *store // It is nil if at fault.
	source lateSource[sqltable.Row, connectedTable]
	dest   *destination.Destination[sqltable.Row] // It is nil if at fault, or if sql is all there is.
	seen   sqltable.Findings[sqltable.Row]        // It is what verify found last.
}

type connectedTable struct {
	*sqltable.Table[sqltable.Row]
	statements *statements
}

func planTable(e entry, databases *stores, faults *planFaults) *tablePipeline {
	c := e.keys
	p := &tablePipeline{entry: e, faults: faults}
	if c.Database != "" {
		p.store = databases.at(e.key()+".database", c.Database)
	} else {
		p.store = databases.at("database", e.file.Database)
	}
	if p.store != nil {
		p.store.conns += connsPerTask
		if c.Notify {
			p.store.conns++
		}
		if c.SQL != nil {
			p.store.conns += max(destination.Workers(c), 1)
		}
	}
	_, err := scheduleOf(c.Schedule)
	faults.add(e.key()+".schedule.timezone", err)
	p.dest = planDestination(e, faults, destination.Rows)

	cfg := taskConfig(e, &p.source)
	cfg.Traceparent = traceparentOf(e, destination.Rows)
	switch {
	case p.dest != nil:
		deliverTo(&cfg, p.dest)
		if c.SQL != nil {
			then(&cfg, p.runStatements, p.runBatch)
		}
	case c.Batch > 0:
		cfg.HandleBatch = p.runBatch
	default:
		cfg.Handle = p.runStatements
	}
	p.work = task.New(cfg)
	return p
}

func (p *tablePipeline) task() *task.Task { return p.work }

func (p *tablePipeline) runStatements(ctx context.Context, item task.Item[sqltable.Row]) error {
	return p.source.connected.Load().statements.one(ctx, item)
}

func (p *tablePipeline) runBatch(ctx context.Context, items []task.Item[sqltable.Row]) error {
	return p.source.connected.Load().statements.batch(ctx, items)
}

func (p *tablePipeline) connect(ctx context.Context, why purpose) problems {
	e := p.entry
	if p.store == nil {
		return place(e.file, "database", errors.New("missing or at fault; see lastcall check"))
	}
	db, err := p.store.open(ctx, why)
	if err != nil {
		return placeMarked(e.file, p.store.key, err).asAbsences()
	}
	cfg := tableConfig(e)
	cfg.Unwatched = othersMarks(ctx, e, db)
	table := connectedTable{Table: sqltable.New[sqltable.Row](db, cfg)}
	if e.keys.SQL != nil && why != forMending && !p.faults.concern(e.key()+".sql") {
		table.statements = newStatements(table.Table, e.keys)
	}
	p.source.connected.Store(&table)
	return nil
}

// tableConfig gives the file's keys to the library.
func tableConfig(e entry) sqltable.Config {
	c := e.keys
	cfg := sqltable.Config{
		Table: c.Table, Key: c.Key, Pending: c.Pending, Done: c.Done, Delete: c.Delete, Notify: c.Notify, Failed: c.Failed,
		Sort: c.Sort, OrderedBy: c.OrderedBy, Version: c.Version, Created: c.Created, Columns: c.Columns,
		JSON: c.JSON, MaxRowBytes: int(c.MaxRowBytes), SideSchema: sideSchema(e), SideTable: c.SideTable, Lease: c.Lease, History: c.History,
	}
	cfg.Schedule, _ = scheduleOf(c.Schedule) // planning has reported its fault
	if c.Per != nil {
		cfg.PartitionBy = c.Per.Column
	}
	for _, selected := range c.Select {
		cfg.Select = append(cfg.Select, sqltable.Expr{Name: selected.Name, SQL: selected.Value})
	}
	if c.FetchesTraceparent() && len(c.Select) > 0 {
		cfg.Select = append(cfg.Select, sqltable.Expr{Name: c.Traceparent, SQL: c.Traceparent})
	} else if c.FetchesTraceparent() {
		cfg.Columns = append(slices.Clone(c.Columns), c.Traceparent)
	}
	return cfg
}

// sideSchema is the task's own, or else the file's, unless side_table names one.
func sideSchema(e entry) string {
	tokens, _ := sqltext.Scan(e.keys.SideTable, sqltext.SQLite) // Check reports a faulty name.
	if qualified := slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return t.Text == "." }); qualified || e.keys.SideSchema != "" {
		return e.keys.SideSchema
	}
	return e.file.SideSchema
}

// place puts the library's faults at the task's keys, or at the file's side_schema if the task took it from there.
func (p *tablePipeline) place(err error) problems {
	e := p.entry
	found := placeMarked(e.file, e.key(), err)
	for i, pr := range found {
		if pr.Key == e.key()+".side_schema" && e.keys.SideSchema == "" {
			found[i].Fault = e.file.Fault("side_schema", "for task %s: %s", e.name, pr.Problem)
		}
	}
	return found
}

// conflict returns the faults with which the task would refuse to start beside another. Both must have been verified.
func (p *tablePipeline) conflict(other *tablePipeline) problems {
	if p.store == nil || other.store == nil || p.store.raw != other.store.raw {
		return nil
	}
	return p.place(p.seen.Conflict(other.seen))
}

// othersMarks returns the columns of a task's table that the file's other tasks set.
func othersMarks(ctx context.Context, e entry, db *sql.DB) (columns []string) {
	var table sqltable.Description
	for _, other := range e.tableMates() {
		if table.Name == "" {
			// Check reports any fault in the table or in the clauses, so errors are passed over here.
			table, _ = sqltable.Describe(ctx, db, "", e.keys.Table)
		}
		flavor := map[sqltable.Dialect]sqltext.Flavor{sqltable.Postgres: sqltext.Postgres, sqltable.MySQL: sqltext.MySQL}[table.Dialect]
		clauses, _ := sqltext.Scan(other.Done+"\n,"+other.Failed, flavor)
		for _, name := range sqltext.Assigned(clauses) {
			if slices.ContainsFunc(table.Columns, func(c sqltable.Column) bool { return strings.EqualFold(c.Name, name) }) {
				columns = append(columns, name)
			}
		}
	}
	return columns
}

func (p *tablePipeline) verify(ctx context.Context, why purpose) (TaskFindings, problems) {
	e := p.entry
	findings := TaskFindings{Name: e.name, Table: e.keys.Table}
	if p.store == nil || len(p.faults.ofSource(e.name)) > 0 {
		return findings, nil
	}
	if found := p.connect(ctx, why); len(found) > 0 {
		return findings, found
	}
	seen, err := p.source.connected.Load().Check(ctx, e.name)
	p.seen = seen
	found := p.place(err)
	if len(seen.Columns) == 0 {
		return findings, found
	}
	advice, more := verifyDestination(ctx, e, p.dest, destination.Shape{Names: seen.Columns, Key: seen.Key}, why)
	found = slices.Concat(found, more, place(e.file, e.key()+".traceparent", destination.Rows.CheckName(e.keys.Traceparent, seen.Columns)))
	if len(found) > 0 {
		return findings, found
	}

	findings.Database, findings.Key, findings.Columns = p.store.name, seen.Key, seen.Columns
	findings.Pending, findings.Capped, findings.Dead = seen.Backlog.Pending, seen.Backlog.Capped, seen.Backlog.Dead
	findings.SideTable, findings.SideTableDDL = seen.SideTable, seen.SideTableDDL
	findings.Schedule, findings.NextFirings = seen.Backlog.Schedule, seen.NextFirings
	findings.otherSideTables = seen.OtherSideTables
	findings.Advice = slices.Concat(tableAdvice(seen), p.cascadeAdvice(ctx, why), advice, p.source.connected.Load().statements.decide(seen.BatchCaveat))
	if seen.Sample != nil && why == forChecking {
		if findings.Sample, err = p.render(*seen.Sample); err != nil {
			findings.Advice = append(findings.Advice, fmt.Sprintf("the first pending row, %s, would be dead at once: %v", seen.Sample.Key, err))
		}
	}
	return findings, nil
}

// tableAdvice leaves out the journal mode, since a run switches SQLite to WAL itself unless the URL chose otherwise.
func tableAdvice(seen sqltable.Findings[sqltable.Row]) (advice []string) {
	for i, detail := range seen.AdviceDetails {
		if detail.Kind != sqltable.AdviceJournalMode {
			advice = append(advice, seen.Advice[i])
		}
	}
	return advice
}

// cascadeAdvice warns that SQLite, unlike the servers, runs no ON DELETE action unless it is told to.
func (p *tablePipeline) cascadeAdvice(ctx context.Context, why purpose) []string {
	if !p.entry.keys.Delete || p.store.url.Kind != database.SQLite {
		return nil
	}
	db, err := p.store.open(ctx, why)
	if err != nil {
		return nil
	}
	// Check has just read this table, so an error here is not worth a fault.
	table, _ := sqltable.Describe(ctx, db, "", p.entry.keys.Table)
	children, _ := database.SkippedCascades(ctx, db, table.Name)
	if len(children) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("delete would skip the ON DELETE cascade to %s, because foreign keys are off: add ?foreign_keys=on to the database URL",
		strings.Join(children, ", "))}
}

func (p *tablePipeline) render(item task.Item[sqltable.Row]) (string, error) {
	if p.dest != nil {
		return p.dest.Render(item)
	}
	row, err := item.Value.MarshalJSON()
	if err != nil {
		return "", nil //nolint:nilerr // statements bind the values, and need no JSON
	}
	return fmt.Sprintf("sql, with %.2000s", row), nil
}

func (p *tablePipeline) close(ctx context.Context) error {
	if p.dest == nil {
		return nil
	}
	return p.dest.Close(ctx)
}
