package conn

import (
	"context"
	"errors"
	"sync"
	"time"
)

// maxDoublings bounds the growth of a time limit.
const maxDoublings = 6

// timeLimits says how long each job may take. After a failover the old connections may never answer,
// but a search of a large table is slow too. So a job's limit follows the time that it last took,
// and doubles each time that it runs out.
type timeLimits struct {
	base time.Duration

	mu   sync.Mutex
	jobs map[string]jobHistory
}

type jobHistory struct {
	// took is the time of the last run that ended, and timeouts counts the runs since that did not.
	took     time.Duration
	timeouts int
}

func (l *timeLimits) of(job string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.jobs[job]
	return max(l.base, 3*h.took) << min(h.timeouts, maxDoublings)
}

func (l *timeLimits) answered(job string, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jobs[job] = jobHistory{took: took}
}

func (l *timeLimits) ranOut(job string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.jobs[job]
	h.timeouts++
	l.jobs[job] = h
}

// deadline cancels a call that runs out of time. Its clock can be stopped, and started again with a new limit.
type deadline struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	limit   time.Duration
	started time.Time
}

type deadlineKey struct{}

func newDeadline(ctx context.Context, limit time.Duration) *deadline {
	d := &deadline{limit: limit, started: time.Now()}
	d.ctx, d.cancel = context.WithCancelCause(context.WithValue(ctx, deadlineKey{}, d))
	d.timer = time.AfterFunc(limit, func() { d.cancel(ErrTimedOut) })
	return d
}

func (d *deadline) restart(limit time.Duration) {
	d.limit, d.started = limit, time.Now()
	d.timer.Reset(limit)
}

func (d *deadline) ranOut() bool { return errors.Is(context.Cause(d.ctx), ErrTimedOut) }

func (d *deadline) end() {
	d.timer.Stop()
	d.cancel(nil)
}

// SuspendLimit stops the clock of the call that ctx belongs to, for user code, until resume is called.
func SuspendLimit(ctx context.Context) (resume func()) {
	d, _ := ctx.Value(deadlineKey{}).(*deadline)
	if d == nil || !d.timer.Stop() {
		return func() {}
	}
	return func() { d.restart(d.limit) }
}
