package pool

import (
	"context"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/trait"
)

type traits = trait.Set

// env is what jobs get from the pool's surroundings. Run replaces it.
type env struct {
	ctx    context.Context
	ledger *scope.Ledger
	// earlyStop stands in for the app's stop until Run is called. It is nil after that.
	earlyStop context.Context
}

// earlyEnv returns the env of jobs that start before Run, or in a pool that is never run.
// Their lastcall.Stopping is closed by the returned function, or when lifetime ends.
func earlyEnv(lifetime context.Context) (*env, context.CancelFunc) {
	earlyStop, stop := context.WithCancel(lifetime)
	ctx := scope.WithStopping(lifetime, earlyStop.Done())
	return &env{ctx: ctx, ledger: new(scope.Ledger), earlyStop: earlyStop}, stop
}

// withCancel returns the context of a job that has a future. Before Run the pool may be outside
// any app, so cancelling the job closes its lastcall.Stopping too.
func (e *env) withCancel(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if e.earlyStop == nil {
		return ctx, cancel
	}
	stopping, stop := context.WithCancel(e.earlyStop)
	return scope.WithStopping(ctx, stopping.Done()), func() { cancel(); stop() }
}

// Name returns Config.Name.
func (p *Pool) Name() string { return p.cfg.Name }

// Run makes the pool a service of a lastcall.App. The pool accepts jobs until
// its own phase stops, then works off its queue. If the phase cancels its work
// first the pool is aborted, and the report names as lost each job that never
// started or that failed after the cancellation.
//
// Run returns once the pool has terminated. To end an app by calling Shutdown,
// add the pool as a lastcall.Job.
func (p *Pool) Run(ctx context.Context) error {
	sc := scope.From(ctx)
	if p.invalid != nil {
		if scope.Lookup(ctx) != nil && ctx.Err() != nil {
			return nil // the app found the faults before it started anything
		}
		return p.invalid
	}
	p.mu.Lock()
	p.env = &env{ctx: scope.Graft(ctx, p.lifetime), ledger: sc.Ledger}
	p.mu.Unlock()
	sc.Ledger.Watch(p.tally)
	sc.Ready()

	var appStopping <-chan struct{}
	if scope.Lookup(ctx) != nil {
		appStopping = sc.Stopping
	}
	for stop, cancel := ctx.Done(), sc.Work.Done(); ; {
		select {
		case <-appStopping:
			appStopping = nil
			p.stopEarlyJobs()
		case <-stop:
			stop = nil
			p.Shutdown()
		case <-cancel:
			cancel = nil
			p.abort(scope.Lost)
		case <-p.terminated:
			return nil
		}
	}
}

// tally tells the app about the pool's work when it asks, so that a job pays nothing for being reported.
func (p *Pool) tally() scope.Tally {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := scope.Tally{Finished: p.done + p.failed - p.cutOff}
	for _, w := range p.workers {
		if w.job.fn != nil {
			t.Running = append(t.Running, p.describe(&w.slot))
		}
	}
	for s := range p.callers {
		t.Running = append(t.Running, p.describe(s))
	}
	return t
}

func (p *Pool) describe(s *slot) scope.Open {
	return scope.Open{ID: s.job.name, Began: p.clock.epoch.Add(s.started), Lane: s.lane}
}
