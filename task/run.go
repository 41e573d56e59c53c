package task

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/fleet"
	"github.com/lastcall/lastcall/internal/partition"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/stall"
	"github.com/lastcall/lastcall/internal/wakeup"
	"github.com/lastcall/lastcall/task/internal/health"
	"github.com/lastcall/lastcall/task/internal/pace"
	"github.com/lastcall/lastcall/task/internal/timetable"
)

// run opens the source, wires the parts of one run together, and starts them.
func run[T any](ctx context.Context, b *board, cfg Config[T]) error {
	newTimetable := timetable.New
	if cfg.FinishBacklog {
		newTimetable = timetable.NewFinishing
	}
	sc, times := scope.From(ctx), newTimetable(ctx)
	var supervising sync.WaitGroup
	defer supervising.Wait()
	defer times.Close()

	session, err := cfg.Source.Open(times.Claiming, OpenOptions{Task: cfg.Name, Logger: sc.Logger})
	if err != nil {
		switch {
		case times.Claiming.Err() == nil, errors.Is(err, lastcall.ErrConfig):
			return err
		case cfg.FinishBacklog:
			return fmt.Errorf("%w: the source did not open in time, so items may be left pending", lastcall.ErrCutOff)
		}
		return context.Canceled
	}

	failures := &failureLog{logger: sc.Logger}
	d := wireDispatcher(b, cfg, sc, times, session, failures)
	intake := &intake[T]{mu: &b.mu, d: d, reopening: &alarm{mu: &b.mu, ring: b.wake.ring}}
	if divisible, ok := session.(partition.Session); ok && divisible.UsePartitions(intake) {
		d.scheduler.lanes.divide(cfg.PartitionWorkers, cfg.PartitionRate)
	} else if err := cfg.needsPartitions(); err != nil {
		return errors.Join(err, session.Close(times.Recording))
	}
	isolation := &isolation{gate: &processGate, target: intake, times: times, changed: d.bells.room}
	claimer := &claimer[T]{
		mu: &b.mu, claimFrom: session.Claim, times: times, bells: d.bells, logger: sc.Logger,
		pollInterval: cfg.PollInterval, untilEmpty: cfg.UntilEmpty, isolate: isolation.run,
		target: claimTarget[T]{demand: intake.demand, accept: intake.accept, holdsNothing: intake.holdsNothing, hadRoomForAll: intake.hadRoomForAll},
	}
	supervisor := &supervisor[T]{
		mu: &b.mu, logger: sc.Logger, failures: failures, claimer: claimer, dispatcher: d, stalls: stallWatch{logger: sc.Logger},
	}
	if watcher, ok := session.(stall.Watcher); ok {
		supervisor.watcher, claimer.probe = watcher, watcher.Probe
	}
	ending := &ending[T]{
		mu: &b.mu, times: times, scope: sc, session: session, failures: failures,
		claimer: claimer, dispatcher: d, untilEmpty: cfg.UntilEmpty,
	}
	if cfg.FinishBacklog {
		d.callTime = new(pace.Longest)
		ending.finisher = &finisher{mu: &b.mu, times: times, scope: sc, stats: &b.stats, callTime: d.callTime, wake: b.wake}
	}

	b.mu.Lock()
	d.setWorkers(b.stats.Workers)
	b.current = &controls{session: session, pause: d.handBackQueue, setWorkers: d.setWorkers, fillStats: supervisor.fillStats}
	b.mu.Unlock()
	if shared, ok := session.(fleet.Session); ok {
		shared.JoinFleet(times.Claiming, fleetMember{b, sc.Logger})
	}
	lastcall.Ready(ctx)

	supervising.Go(func() { supervisor.run(times.Recording) })
	if watcher, ok := session.(wakeup.Session); ok {
		supervising.Go(func() { watcher.WatchForWork(times.Claiming, b.wake.ring) })
	}
	go claimer.run(sc.PhaseReady) // Nothing is sent until every task of the phase has passed its checks.
	return ending.run()
}

// wireDispatcher makes the parts that a job passes through.
func wireDispatcher[T any](b *board, cfg Config[T], sc *scope.Scope, times *timetable.Timetable, session Session[T], failures *failureLog) *dispatcher[T] {
	_, inspector := session.(Inspector)
	d := &dispatcher[T]{
		mu: &b.mu, stats: &b.stats, times: times,
		bells:       bells{wake: b.wake, room: newBell(), progress: newBell()},
		stopBackoff: min(cfg.Backoff.Min, time.Second),
		planner:     &planner{workers: cfg.Workers, batchSize: cfg.BatchSize},
		scheduler: &scheduler[T]{
			admission: admission{workers: cfg.Workers, rate: cfg.Rate},
			batching:  batching{size: cfg.BatchSize, maxWait: cfg.BatchWait},
			lanes: lanes{workers: cfg.Workers, batchSize: cfg.BatchSize, monitor: health.Monitor{
				Grace: cfg.OutageGrace, MinBackoff: cfg.Backoff.Min, MaxBackoff: cfg.Backoff.Max, PollInterval: cfg.PollInterval,
			}},
		},
		referee: &referee[T]{rules: rules{cfg.Attempts, cfg.Backoff}, times: times, logger: sc.Logger, failures: failures},
		history: &history[T]{sourceCounts: inspector},
		tally:   &tally[T]{stats: &b.stats, ledger: sc.Ledger},
	}
	log := &taskLog{task: cfg.Name, logger: sc.Logger}
	d.referee.weigh = d.weigh
	d.nextStart = &alarm{mu: &b.mu, ring: d.rouse}
	d.memory = &memory[T]{mu: &b.mu, due: d.endWait}
	d.workers = &workers[T]{
		mu: &b.mu, size: cfg.Workers, times: times, gate: &processGate, ledger: sc.Ledger,
		handler: handler[T]{one: cfg.Handle, batch: cfg.HandleBatch, timeout: cfg.Timeout, middleware: cfg.Middleware, traceparent: cfg.Traceparent, log: log},
		take:    d.take, started: d.rouse, decide: d.referee.decideCall, finish: d.finish,
	}
	d.recorder = &recorder[T]{
		mu: &b.mu, settle: session.Settle, times: times, tally: d.tally, bells: d.bells, logger: sc.Logger,
		queuedWork: d.queuedWork, rejudge: d.rejudge,
	}
	d.recorder.postponed = memory[T]{mu: &b.mu, due: d.recorder.resubmit}
	if cfg.OnResult != nil {
		d.recorder.notifier = newNotifier(times.Recording, cfg.OnResult, log)
	}
	return d
}
