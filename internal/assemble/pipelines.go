package assemble

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/trait"
	"github.com/lastcall/lastcall/task"
)

// maxVerifying bounds the tasks that are verified at once. Each is a few dozen round trips.
const maxVerifying = maxConns

// pipelines holds every task's pipeline, in the file's order, and the databases that they share.
type pipelines struct {
	file      *config.File
	all       []pipeline
	databases *stores
}

func planPipelines(file *config.File, untilEmpty bool, middleware []task.Middleware, databases *stores, faults *planFaults) *pipelines {
	ps := &pipelines{file: file, databases: databases}
	for _, t := range file.Tasks {
		e := entry{file: file, name: t.Name, keys: t.Value, untilEmpty: untilEmpty, middleware: middleware}
		var pipe pipeline
		if e.keys.Stream != nil {
			pipe = planStream(e, faults)
		} else {
			pipe = planTable(e, databases, faults)
		}
		if validate := trait.Of(pipe.task()).Validate; validate != nil && !faults.concern(e.key()) {
			faults.add(e.key(), validate())
		}
		ps.all = append(ps.all, pipe)
	}
	return ps
}

func (ps *pipelines) tasks() []*task.Task {
	var tasks []*task.Task
	for _, pipe := range ps.all {
		tasks = append(tasks, pipe.task())
	}
	return tasks
}

func (ps *pipelines) named(name string) (pipeline, error) {
	names := ps.file.Tasks.Names()
	if i := slices.Index(names, name); i >= 0 {
		return ps.all[i], nil
	}
	hint := "there are none"
	if len(names) > 0 {
		hint = config.Suggest(name, names)
	}
	return nil, config.Faults{ps.file.Fault("tasks", "no task is named %q; %s", name, hint)}
}

// verify verifies the tasks side by side, and returns what it found in the file's order.
func (ps *pipelines) verify(ctx context.Context, why purpose) ([]TaskFindings, problems) {
	findings, found := make([]TaskFindings, len(ps.all)), make([]problems, len(ps.all))
	var group errgroup.Group
	group.SetLimit(maxVerifying)
	for i, pipe := range ps.all {
		group.Go(func() error {
			findings[i], found[i] = pipe.verify(ctx, why)
			return nil
		})
	}
	_ = group.Wait()
	tables := ps.tables()
	for i, table := range tables {
		for _, earlier := range tables[:i] {
			found = append(found, table.conflict(earlier))
		}
	}
	return findings, slices.Concat(found...)
}

// verifyBeside verifies the tasks that running does not share. Those that it does are at work, whatever
// the state of their servers, so they count only where a new task conflicts with one.
func (ps *pipelines) verifyBeside(ctx context.Context, running *pipelines) problems {
	fresh := ps.without(running)
	_, found := fresh.verify(ctx, forRunning)
	kept := ps.without(fresh).tables()
	for _, table := range fresh.tables() {
		for _, other := range kept {
			found = append(found, table.conflict(other)...)
		}
	}
	return found
}

// tables returns the pipelines of the tasks that read a table.
func (ps *pipelines) tables() (tables []*tablePipeline) {
	for _, pipe := range ps.all {
		if table, ok := pipe.(*tablePipeline); ok {
			tables = append(tables, table)
		}
	}
	return tables
}

// without returns the pipelines and the pools that ps does not share with other.
func (ps *pipelines) without(other *pipelines) *pipelines {
	own := slices.DeleteFunc(slices.Clone(ps.all), func(pipe pipeline) bool { return slices.Contains(other.all, pipe) })
	return &pipelines{all: own, databases: ps.databases.without(other.databases)}
}

// close drops every connection. That cannot fail a run: all work is recorded by then, and
// the usual error is only that the server has closed an idle connection first.
func (ps *pipelines) close(ctx context.Context, logger *slog.Logger) {
	var errs []error
	for _, pipe := range ps.all {
		errs = append(errs, pipe.close(ctx))
	}
	if err := errors.Join(append(errs, ps.databases.close())...); err != nil {
		logger.Debug("a connection did not close cleanly", "error", err)
	}
}
