// Package assemble turns a config file into an app, using only what the
// library offers any Go program.
//
// It works in two steps. Planning opens nothing and finds the faults that show
// in the file alone. Verifying connects, and finds those that show against the
// live databases and streams. Both report every fault at its line in the file.
//
// A [Plan] only wires the parts:
//
//	planFaults  problem.go           the faults that planning found
//	stores      store.go             the databases, each shared by its tasks
//	setup       setup.go             the setup script
//	pipeline    table.go, stream.go  one task's source and destination
//	pipelines   pipelines.go         all of those, verified side by side
//	traces      traces.go            the spans of their calls
//	phases      phases.go            the admin server, hooks and programs around the tasks
//	reloader    reload.go            the change from one file's pipelines to the next, by the rules in changes.go
package assemble

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/task"
)

// Options are the command line's additions to a config.
type Options struct {
	// UntilEmpty ends the app once no task has anything left.
	UntilEmpty bool
}

// A Plan is a config, ready to be checked or built. It is for one goroutine.
type Plan struct {
	file      *config.File
	opts      Options
	faults    *planFaults
	setup     *setup
	pipelines *pipelines
	phases    *phases
}

// Load reads the config at path, puts its env_file into this process's
// environment, and plans it. Unless the file is unreadable, its faults wait
// for Check or Build, to be listed beside those of the databases.
func Load(path string, opts Options) (*Plan, error) {
	file, err := config.Load(path)
	if file == nil {
		return nil, err
	}
	faults := &planFaults{file: file}
	faults.list, _ = errors.AsType[config.Faults](err)
	if err := file.Export(); err != nil {
		return nil, err
	}
	if opts.UntilEmpty && len(file.Tasks) == 0 {
		faults.add("tasks", errors.New("there are none, so --until-empty would never end; add a task or drop the flag"))
	}

	databases := &stores{dir: file.Dir, faults: faults}
	traces := planTraces(file, faults)
	return &Plan{
		file:      file,
		opts:      opts,
		faults:    faults,
		setup:     planSetup(file, databases, faults),
		pipelines: planPipelines(file, opts.UntilEmpty, traces.middleware(), databases, faults),
		phases:    planPhases(file, traces, faults),
	}, nil
}

// File returns the config. It may be incomplete if it has faults.
func (p *Plan) File() *config.File { return p.file }

// Sound reports whether planning found no fault.
func (p *Plan) Sound() bool { return len(p.faults.list) == 0 }

// Build runs setup, verifies every task and returns the app. If it returns an
// error, nothing has been sent and no program has started.
//
// A program may be the database, or create the tables. So where the file has
// programs, and all that is wrong is that something is not there yet, the app
// verifies again once they are ready and before any task starts.
func (p *Plan) Build(ctx context.Context, logger *slog.Logger) (*lastcall.App, error) {
	if !p.Sound() {
		_, err := p.Check(ctx)
		return nil, err
	}
	live := &reloader{logger: logger, plan: p.replan, current: p.pipelines}
	work := workload{tasks: p.pipelines.tasks(), disconnect: live.disconnect}
	if found := p.prepare(ctx, logger); len(found) > 0 {
		p.pipelines.close(ctx, logger)
		if len(p.file.Programs) == 0 || !found.allAbsences() {
			return nil, found.err()
		}
		logger.Info("the tasks will be checked again once the programs are ready", "because", found.err())
		work.lateCheck = func(ctx context.Context) error { return p.prepare(ctx, logger).err() }
	}
	app, replace := p.phases.app(logger, work)
	live.replace = replace
	app.OnReload(func(ctx context.Context) error {
		if p.opts.UntilEmpty {
			return config.Faults{p.file.Fault("", "a run with --until-empty keeps the config that it began with; stop it and run it again")}
		}
		return live.reload(ctx, app.Stopping())
	})
	return app, nil
}

// replan reads the file again for a reload. Only the tasks are planned, since the rest must be as it was at the start.
func (p *Plan) replan(old *config.File) (*pipelines, config.Faults) {
	file, err := old.Reread()
	faults := &planFaults{file: file}
	faults.list, _ = errors.AsType[config.Faults](err)
	if file == nil {
		return nil, faults.list
	}
	databases := &stores{dir: file.Dir, faults: faults}
	if script := planSetup(file, databases, faults).script; script != p.setup.script && file.Setup == old.Setup {
		faults.add("setup", errors.New("the script has changed, and runs only at a start; restart lastcall, or undo that change to reload the rest"))
	}
	next := planPipelines(file, false, p.phases.traces.middleware(), databases, faults)
	for _, f := range needRestart(old, file) {
		if !faults.concern(f.Key) { // A value that could not be read is no change.
			faults.list = append(faults.list, f)
		}
	}
	return next, faults.list
}

// prepare runs setup and connects every task.
func (p *Plan) prepare(ctx context.Context, logger *slog.Logger) problems {
	if found := p.setup.run(ctx); len(found) > 0 {
		return found
	}
	_, found := p.pipelines.verify(ctx, forRunning)
	for _, advice := range p.pipelines.databases.advice() {
		logger.Warn(advice)
	}
	return found
}

// Check verifies every task against its live source, changing and sending
// nothing. Its error lists the plan's faults and those it finds.
func (p *Plan) Check(ctx context.Context) (Findings, error) {
	scratch, found := p.setup.rehearse(ctx)
	if scratch != "" {
		defer os.RemoveAll(scratch)
	}
	defer p.pipelines.close(ctx, lastcall.Logger(ctx))

	findings := Findings{Tasks: []TaskFindings{}, Rehearsed: scratch != ""}
	if len(found) == 0 {
		findings.Tasks, found = p.pipelines.verify(ctx, forChecking)
	}
	findings.Advice = p.pipelines.databases.advice()
	findings.Orphans = orphans(findings.Tasks)

	var all problems
	for _, pr := range found {
		if provider := p.provider(pr, findings.Rehearsed); provider != "" {
			if !p.Sound() {
				continue // It is likely no fault at all, and there are real ones to list.
			}
			pr.Problem += " (check does not run " + provider + ")"
		}
		all = append(all, pr)
	}
	for _, f := range p.faults.list {
		all = append(all, problem{Fault: f})
	}
	return findings, all.err()
}

// provider names what run would start that might mend pr, if anything.
func (p *Plan) provider(pr problem, rehearsed bool) string {
	switch {
	case !pr.absence:
		return ""
	case len(p.file.Programs) > 0:
		return "programs"
	case !rehearsed && p.setup.mayCreate(pr.Key):
		return "setup"
	}
	return ""
}

// OpenTask connects the source of one task, for its dead items. Faults in the
// rest of the file, the task's destination included, are ignored.
func OpenTask(ctx context.Context, path, name string) (t *task.Task, closeTask func() error, err error) {
	p, err := Load(path, Options{})
	if err != nil {
		return nil, nil, err
	}
	pipe, err := p.pipelines.named(name)
	if err != nil {
		return nil, nil, err
	}
	if err := p.faults.ofSource(name).Err(); err != nil {
		return nil, nil, err
	}
	closeTask = func() error {
		p.pipelines.close(ctx, lastcall.Logger(ctx))
		return nil
	}
	found := pipe.connect(ctx, forMending)
	if len(found) == 0 {
		// One read now gives a fault against the database its line in the file.
		_, err := pipe.task().Dead(ctx, 1)
		found = placeMarked(p.file, "tasks."+name, err)
	}
	if len(found) > 0 {
		return nil, nil, errors.Join(found.err(), closeTask())
	}
	return pipe.task(), closeTask, nil
}
