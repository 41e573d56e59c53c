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

	for stop, cancel := ctx.Done(), sc.Work.Done(); ; {
		select {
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
