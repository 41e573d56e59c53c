package assemble

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/proc"
	"github.com/lastcall/lastcall/internal/reserve"
	"github.com/lastcall/lastcall/program"
	"github.com/lastcall/lastcall/task"
)

// phases holds what runs around the tasks. The phases start in this order, and stop in reverse:
//
//	admin, on_stop hooks, programs, connections, tasks
//
// So connections are closed before a program that serves them stops, and a
// backup hook finds a SQLite file at rest.
type phases struct {
	file     *config.File
	admin    *admin.Config // It is nil if the file has no admin section.
	programs []program.Config
	traces   *traces // It is nil if they are off.
}

// A workload is the part of an app that the tasks bring.
type workload struct {
	tasks []*task.Task
	// disconnect closes their connections once they have stopped.
	disconnect func(context.Context)
	// lateCheck, if it is set, must pass once the programs are ready and before the tasks start.
	lateCheck func(context.Context) error
}

func planPhases(file *config.File, traces *traces, faults *planFaults) *phases {
	ph := &phases{file: file, traces: traces}
	if a := file.Admin; a != nil {
		ph.admin = &admin.Config{Listen: a.Listen, BasePath: a.BasePath, Shutdown: a.Shutdown, Skip: a.Skip, Reload: a.Reload, Token: a.Token, Expose: a.Expose}
		faults.add("admin", ph.admin.Validate())
	}
	for i, c := range file.Programs {
		cfg := program.Config{
			Name: c.Name, Command: c.Command, Dir: c.Dir, Env: c.Env, Log: c.Log, Restart: program.Restart(c.Restart),
			Ready: program.Ready{URL: c.Ready.URL, Address: c.Ready.Address, Timeout: c.Ready.Timeout},
			Stop:  program.Stop{URL: c.Stop.URL, Command: c.Stop.Command, Signal: c.Stop.Signal, Timeout: c.Stop.Timeout},
		}
		faults.add(fmt.Sprintf("programs[%d]", i), cfg.Validate())
		ph.programs = append(ph.programs, cfg)
	}
	for i, h := range file.OnStop {
		if len(h.Command) > 0 {
			faults.add(fmt.Sprintf("on_stop[%d].command", i), proc.Find(h.Command[0], file.Dir))
		}
	}
	if !faults.concern("stop") {
		faults.add("stop.budget", checkBudget(file))
	}
	return ph
}

// checkBudget reports whether the reserves of the phases that app makes fit in the budget.
func checkBudget(file *config.File) error {
	request := reserve.Request{
		Budget:    cmp.Or(file.Stop.Budget, reserve.DefaultBudget),
		LameDuck:  file.Stop.LameDuck,
		Outermost: file.Admin != nil,
	}
	for _, h := range slices.Backward(file.OnStop) {
		request.Phases = append(request.Phases, h.Reserve)
	}
	withDefaultReserve := len(file.Programs)
	if len(file.Tasks) > 0 {
		withDefaultReserve += 2 // The connections, and the tasks.
	}
	request.Phases = append(request.Phases, make([]time.Duration, withDefaultReserve)...)
	_, err := request.Divide()
	return err
}

// app returns the app, and what gives it other tasks while it runs.
func (ph *phases) app(logger *slog.Logger, work workload) (app *lastcall.App, replace func([]lastcall.Service) error) {
	stop := ph.file.Stop
	start := time.Minute
	for _, c := range ph.programs {
		start += cmp.Or(c.Ready.Timeout, time.Minute)
	}
	app = lastcall.New(lastcall.Config{Budget: stop.Budget, LameDuck: stop.LameDuck, StartTimeout: start, Logger: logger})
	add := func(reserved time.Duration, services ...lastcall.Service) *lastcall.Phase {
		phase := app.Add(services...)
		phase.Reserve = reserved
		if stop.PhaseTimeout > 0 {
			phase.Timeout = max(stop.PhaseTimeout, reserved)
		}
		return phase
	}
	if ph.admin != nil {
		app.Add(admin.New(app, *ph.admin))
	}
	for _, h := range slices.Backward(ph.file.OnStop) {
		add(h.Reserve, hook(h, ph.file.Dir))
	}
	for _, c := range ph.programs {
		add(0, program.New(c))
	}
	// The brackets keep these names apart from the user's.
	support := []lastcall.Service{lastcall.Closer("(connections)", disconnector(work.disconnect))}
	if ph.traces != nil {
		support = append(support, ph.traces)
	}
	// Without tasks both phases begin empty, and take no part of the budget.
	var first []lastcall.Service
	if len(work.tasks) > 0 || work.lateCheck != nil {
		first = support
	}
	supportPhase := add(0, first...)
	if work.lateCheck != nil {
		add(0, lastcall.OnStart("(check)", work.lateCheck))
	}
	services := make([]lastcall.Service, len(work.tasks))
	for i, t := range work.tasks {
		services[i] = t
	}
	taskPhase := add(0, services...)
	return app, func(tasks []lastcall.Service) error {
		if len(tasks) > 0 {
			if err := supportPhase.Replace(support...); err != nil {
				return err
			}
		}
		return taskPhase.Replace(tasks...)
	}
}

// disconnectTimeout bounds a goodbye to a server that does not answer. No delivery is in flight by then.
const disconnectTimeout = time.Second

type disconnector func(context.Context)

func (disconnect disconnector) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), disconnectTimeout)
	defer cancel()
	disconnect(ctx)
	return nil
}
