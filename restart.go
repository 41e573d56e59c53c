package lastcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/trait"
)

// RestartPolicy says how often, and how soon, [Restart] runs a failed service again.
type RestartPolicy struct {
	// MaxRestarts is how many in a row are allowed before the failure stands. The default is 5; negative means no limit.
	MaxRestarts int
	// MinDelay is the pause before the first restart; it doubles up to MaxDelay. The defaults are 100 ms and 10 s.
	MinDelay, MaxDelay time.Duration
	// ResetAfter is how long a run must last to count as healthy and start the count afresh. The default is 1 minute.
	ResetAfter time.Duration
}

// Restart runs s again after a failure or a panic, never during a stop and never after [ErrConfig].
// To restart a job, write Restart(Job(s), policy) or Job(Restart(s, policy)); both do the same.
// The result has an Unwrap method that returns s.
func Restart(s Service, policy RestartPolicy) Service {
	if s == nil {
		return nil
	}
	fault := policy.validate()
	policy.MaxRestarts = cmp.Or(policy.MaxRestarts, 5)
	policy.MinDelay = cmp.Or(policy.MinDelay, 100*time.Millisecond)
	policy.MaxDelay = max(cmp.Or(policy.MaxDelay, 10*time.Second), policy.MinDelay)
	policy.ResetAfter = cmp.Or(policy.ResetAfter, time.Minute)
	return &restarter{wrapper{trait.New(trait.Values{Validate: func() error { return fault }}), s}, policy}
}

func (p RestartPolicy) validate() error {
	if d := min(p.MinDelay, p.MaxDelay, p.ResetAfter); d < 0 {
		return &ConfigError{"RestartPolicy", fmt.Sprintf("%v is negative; give a positive duration, or none for the default", d)}
	}
	return nil
}

type restarter struct {
	wrapper
	policy RestartPolicy
}

// jobKey tells a restarter that the app runs it as a job.
type jobKey struct{}

func (r *restarter) Run(ctx context.Context) error {
	job := ctx.Value(jobKey{}) == true || traitsOf(r).Job
	restarts, delay := 0, r.policy.MinDelay
	for {
		began := time.Now()
		err := scope.Catch(func() error { return r.Service.Run(ctx) })
		if ctx.Err() != nil || scope.Closed(Stopping(ctx)) || errors.Is(err, ErrConfig) || (job && err == nil) {
			return err
		}
		if err == nil {
			err = errReturnedEarly
		}
		if time.Since(began) >= r.policy.ResetAfter {
			restarts, delay = 0, r.policy.MinDelay
		}
		if restarts == r.policy.MaxRestarts {
			return fmt.Errorf("after %d restarts: %w", restarts, err)
		}
		restarts++
		Logger(ctx).Warn("service failed; restarting", scope.WithPanicStack(err, "restart", restarts, "in", delay.String(), "error", err)...)
		select {
		case <-time.After(delay):
		case <-Stopping(ctx):
			return context.Canceled
		case <-ctx.Done():
			return context.Canceled
		}
		delay = min(2*delay, r.policy.MaxDelay)
	}
}
