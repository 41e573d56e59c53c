package assemble

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/lastcall/lastcall"
)

// A Script is the SQL that sets up one task.
type Script struct {
	Task, Database string
	Statements     []string
}

// DDL returns a script for each task on a table, in the file's order. It changes nothing, and connects to no destination.
func (p *Plan) DDL(ctx context.Context) ([]Script, error) {
	if !p.Sound() {
		return nil, p.faults.list.Err()
	}
	scratch, found := p.setup.rehearse(ctx)
	if scratch != "" {
		defer os.RemoveAll(scratch)
	}
	if len(found) > 0 {
		return nil, found.err()
	}
	defer p.pipelines.close(ctx, lastcall.Logger(ctx))

	var scripts []Script
	for _, table := range p.pipelines.tables() {
		script, more := table.script(ctx)
		scripts, found = append(scripts, script), append(found, more...)
	}
	dropRepeats(scripts)
	return scripts, found.err()
}

// dropRepeats leaves a table that tasks share to the first script that creates it in its database.
func dropRepeats(scripts []Script) {
	seen := map[[2]string]bool{}
	for i, script := range scripts {
		scripts[i].Statements = slices.DeleteFunc(script.Statements, func(statement string) bool {
			key := [2]string{script.Database, statement}
			repeat := seen[key]
			seen[key] = strings.Contains(statement, "lastcallsys_")
			return repeat
		})
	}
}

func (p *tablePipeline) script(ctx context.Context) (Script, problems) {
	e := p.entry
	if found := p.connect(ctx, forMending); len(found) > 0 {
		return Script{}, found
	}
	statements, err := p.source.connected.Load().DDL(ctx, e.name)
	return Script{Task: e.name, Database: p.store.name, Statements: statements}, p.place(err)
}
