package task

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task/internal/health"
	"github.com/lastcall/lastcall/task/internal/shortage"
	"github.com/lastcall/lastcall/task/internal/timetable"
)

// referee gathers the facts of each attempt, has them judged, and logs the verdict.
// It calls users' code, so the task's lock must not be held.
type referee[T any] struct {
	rules    rules
	times    *timetable.Timetable
	logger   *slog.Logger
	failures *failureLog
	// weigh tells the destination's monitor how a call with failures ended, and has it excuse those that are not the items' fault.
	weigh func(c *call[T], succeeded bool, failures []health.Failure)
}

// decideCall gives each job of a call its result.
func (r *referee[T]) decideCall(c *call[T]) {
	if c.err == nil {
		for _, j := range c.jobs {
			j.result, j.excused = r.rules.judge(facts{}), false
			j.attempted(c.took)
			r.logCall(c, j)
		}
		return
	}
	all := r.gather(c)
	r.excuse(c, all)
	for i, j := range c.jobs {
		j.result, j.excused = r.rules.judge(all[i]), all[i].excused
		j.attempted(c.took)
		r.logCall(c, j)
	}
}

// gather returns the facts of each item of a call that returned an error.
func (r *referee[T]) gather(c *call[T]) []facts {
	perItem, whole := itemErrors(c.err, len(c.jobs))
	all := make([]facts, len(c.jobs))
	for i, j := range c.jobs {
		f := facts{err: whole, attempt: j.Item.Attempt, interrupted: c.interrupted, shared: len(c.jobs) > 1}
		if perItem != nil {
			f.err, f.shared = sound(perItem[i]), false
		}
		f.settled, f.jitter = j.settledBySource(), rand.Float64()
		if explained := shortage.Explain(f.err); explained != nil {
			f.err, f.shortage, c.shortage = explained, true, explained
		}
		if errors.Is(f.err, lastcall.ErrConfig) {
			r.times.Fail(f.err)
		}
		all[i] = f
	}
	return all
}

// excuse marks the failures that are the destination's. Only those that would otherwise cost the item something are weighed.
func (r *referee[T]) excuse(c *call[T], all []facts) {
	var failures []health.Failure
	var places []int
	succeeded := false
	for i, f := range all {
		outcome := r.rules.judge(f).Outcome
		succeeded = succeeded || outcome == Done
		if outcome == Done || outcome == HandedBack || isPermanent(f.err) {
			continue
		}
		kind, told := evidenceOf(f.err)
		if outcome == trySingly && kind == health.Unclear {
			continue // Its own call will show more.
		}
		failures = append(failures, health.Failure{Item: c.jobs[i].identity(), Attempt: f.attempt, Kind: kind, Told: told, Error: f.err.Error()})
		places = append(places, i)
	}
	r.weigh(c, succeeded, failures)
	for n, i := range places {
		if j := c.jobs[i]; failures[n].Excused && j.volatile && r.times.Halted() {
			j.backoffCut = true // A stop cannot sit out an outage.
			continue
		}
		all[i].excused, all[i].wait = failures[n].Excused, failures[n].Delay
	}
}

// itemErrors returns either an error for each item of a batch, or the one error of them all.
func itemErrors(err error, items int) (perItem BatchError, whole error) {
	perItem, ok := asBatchError(err)
	if !ok {
		return nil, err
	}
	for i, cause := range perItem {
		if cause != nil && (i < 0 || i >= items) {
			return nil, fmt.Errorf("a BatchError names item %d of a batch of %d: %w", i, items, sound(cause))
		}
	}
	return perItem, nil
}

func (r *referee[T]) logCall(c *call[T], j *job[T]) {
	switch result := j.result; result.Outcome {
	case Done:
		if r.logger.Enabled(context.Background(), slog.LevelDebug) {
			r.logger.Debug("item done", "item", j.Item.Key, "took", c.took.Round(time.Millisecond).String())
		}
	case Retry, Dead:
		r.failures.note(j.Item.Key, j.Item.Attempt, result)
	case HandedBack:
		if c.lostLease != nil {
			result.Err = c.lostLease
		}
		// What a stop hands back is in its report.
		if !r.times.Halted() && (c.lostLease != nil || result.Delay > 0 && !isSnooze(result.Err)) {
			r.failures.note(j.Item.Key, j.Item.Attempt, result)
		}
	}
}

// decideUnusable judges an item that came with [Delivery.Err].
func (r *referee[T]) decideUnusable(j *job[T]) Result {
	return r.decide(j, facts{err: j.Err, unusable: true})
}

// decideUnrecorded judges an item that the source refused to record as done.
func (r *referee[T]) decideUnrecorded(j *job[T], cause error) Result {
	return r.decide(j, facts{err: cause})
}

func (r *referee[T]) decide(j *job[T], f facts) Result {
	f.attempt, f.jitter = j.Item.Attempt, rand.Float64()
	result := r.rules.judge(f)
	r.failures.note(j.Item.Key, j.Item.Attempt, result)
	return result
}
