// Package assemble turns a config file into an app, using only what the
// library offers any Go program.
//
// It works in two steps. Planning opens nothing and finds the faults that show
// in the file alone. Verifying connects, and finds those that show against the
// live databases and streams. Both report every fault at its line in the file.
//
// The phases start in this order, and stop in reverse:
//
//	admin, on_stop hooks, programs, connections, tasks
//
// So connections are closed before a program that serves them stops, and a
// backup hook finds a SQLite file at rest.
package assemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/program"
	"github.com/lastcall/lastcall/task"
)

// Options are the command line's additions to a config.
type Options struct {
	// UntilEmpty ends the app once no task has anything left.
	UntilEmpty bool
}

// A Plan is a config, ready to be checked or built. It is for one goroutine.
type Plan struct {
	file   *config.File
	faults config.Faults // those found without connecting

	admin    *admin.Config
	programs []program.Config
	setup    string // the script
	stores   []*store
	workers  []worker
	tasks    []*task.Task // of workers
}

// Load reads the config at path, puts its env_file into this process's
// environment, and plans it. Unless the file is unreadable, its faults wait
// for Check or Build, to be listed beside those of the databases.
func Load(path string, opts Options) (*Plan, error) {
	f, err := config.Load(path)
	if f == nil {
		return nil, err
	}
	p := &Plan{file: f}
	p.faults, _ = errors.AsType[config.Faults](err)
	if err := f.Export(); err != nil {
		return nil, err
	}
	p.planSetup()
	for _, t := range f.Tasks {
		p.planTask(t.Name, t.Value, opts)
	}
	if opts.UntilEmpty && len(f.Tasks) == 0 {
		p.add("tasks", errors.New("there are none, so --until-empty would never end; add a task or drop the flag"))
	}
	p.planAdmin()
	p.planPrograms()
	p.planHooks()
	p.planBudget()
	return p, nil
}

// File returns the config. It may be incomplete if it has faults.
func (p *Plan) File() *config.File { return p.file }

// Sound reports whether planning found no fault.
func (p *Plan) Sound() bool { return len(p.faults) == 0 }

// Tasks returns the tasks in the file's order.
func (p *Plan) Tasks() []*task.Task { return p.tasks }

func (p *Plan) planAdmin() {
	if a := p.file.Admin; a != nil {
		p.admin = &admin.Config{Listen: a.Listen, BasePath: a.BasePath, Shutdown: a.Shutdown, Token: a.Token, Expose: a.Expose}
		p.add("admin", p.admin.Validate())
	}
}

func (p *Plan) planPrograms() {
	for i, c := range p.file.Programs {
		cfg := program.Config{
			Name: c.Name, Command: c.Command, Dir: c.Dir, Env: c.Env, Log: c.Log, Restart: program.Restart(c.Restart),
			Ready: program.Ready{URL: c.Ready.URL, Address: c.Ready.Address, Timeout: c.Ready.Timeout},
			Stop:  program.Stop{URL: c.Stop.URL, Command: c.Stop.Command, Signal: c.Stop.Signal, Timeout: c.Stop.Timeout},
		}
		p.add(fmt.Sprintf("programs[%d]", i), cfg.Validate())
		p.programs = append(p.programs, cfg)
	}
}

// planBudget asks the library whether the reserves fit, by running an app of
// the same shape that has been stopped before it starts.
func (p *Plan) planBudget() {
	if len(p.faults.At("stop")) > 0 {
		return
	}
	app := p.newApp(slog.New(slog.DiscardHandler), nil)
	app.Stop("dry run")
	for _, e := range configErrors(app.Run(context.Background())) {
		if e.Field == "Budget" {
			p.add("stop", e)
		}
	}
}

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
	found := p.prepare(ctx)
	switch {
	case len(found) == 0:
		return p.newApp(logger, nil), nil
	case len(p.programs) > 0 && found.allAbsences():
		logger.Info("the tasks will be checked again once the programs are ready", "because", found.err())
		return p.newApp(logger, func(ctx context.Context) error { return p.prepare(ctx).err() }), nil
	}
	_ = p.close()
	return nil, found.err()
}

// prepare runs setup and connects every task. It can be tried again.
func (p *Plan) prepare(ctx context.Context) problems {
	found := p.runSetup(ctx)
	if len(found) > 0 {
		return found
	}
	for _, w := range p.workers {
		_, more := w.verify(ctx, forRunning)
		found = append(found, more...)
	}
	return found
}

func (p *Plan) newApp(logger *slog.Logger, late func(context.Context) error) *lastcall.App {
	stop := p.file.Stop
	start := time.Minute
	for _, c := range p.programs {
		start += cmp.Or(c.Ready.Timeout, time.Minute)
	}
	app := lastcall.New(lastcall.Config{Budget: stop.Budget, LameDuck: stop.LameDuck, StartTimeout: start, Logger: logger})
	add := func(reserve time.Duration, services ...lastcall.Service) {
		phase := app.Add(services...)
		phase.Reserve = reserve
		if stop.PhaseTimeout > 0 {
			phase.Timeout = max(stop.PhaseTimeout, reserve)
		}
	}
	if p.admin != nil {
		app.Add(admin.New(app, *p.admin))
	}
	for _, h := range slices.Backward(p.file.OnStop) {
		add(h.Reserve, hook(h, p.file.Dir))
	}
	for _, c := range p.programs {
		add(0, program.New(c))
	}
	if len(p.tasks) == 0 && late == nil {
		return app
	}
	// The brackets keep these names apart from the user's.
	add(0, lastcall.Closer("(connections)", closerFunc(p.close)))
	if late != nil {
		add(0, lastcall.OnStart("(check)", late))
	}
	services := make([]lastcall.Service, len(p.tasks))
	for i, t := range p.tasks {
		services[i] = t
	}
	add(0, services...)
	return app
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

// close drops every connection. Connecting again afterwards is allowed.
func (p *Plan) close() error {
	var errs []error
	for _, w := range p.workers {
		errs = append(errs, w.close())
	}
	for _, s := range p.stores {
		errs = append(errs, s.close())
	}
	return errors.Join(errs...)
}
