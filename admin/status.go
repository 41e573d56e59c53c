package admin

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/services"
	"github.com/lastcall/lastcall/pool"
	"github.com/lastcall/lastcall/task"
)

// Status is the answer to GET /status.
type Status struct {
	lastcall.Status
	// Time is the instance's clock, against which to read the other times.
	Time  time.Time    `json:"time"`
	Tasks []TaskStatus `json:"tasks"`
	Pools []PoolStatus `json:"pools"`
	// Report is nil before the stop, and during it covers the phases that have stopped.
	Report *lastcall.Report `json:"report,omitempty"`
	// Exposed names the groups of routes that are served; see [Config.Expose].
	Exposed []string `json:"exposed"`
	// CanSkip says that dead items may be skipped through the routes; see [Config.Skip].
	CanSkip bool `json:"can_skip,omitempty"`
}

// TaskStatus is one task of a [Status].
type TaskStatus struct {
	task.Stats
	// Backlog is the latest count. It is nil if the source keeps no backlog or
	// could not count it, and while the app is starting or stopping.
	Backlog *task.Backlog `json:"backlog,omitempty"`
	// BacklogAt is when that count ended. A costly count is reused for a while.
	BacklogAt time.Time `json:"backlog_at,omitzero"`
	// BacklogError says why the source could not count.
	BacklogError string `json:"backlog_error,omitempty"`
}

// PoolStatus is one pool of a [Status].
type PoolStatus struct {
	Name string `json:"name"`
	pool.Stats
}

// An observer reads an app's status for the routes and the metrics alike.
type observer struct {
	app *lastcall.App

	mu       sync.Mutex
	counters map[*task.Task]*counter
}

func newObserver(app *lastcall.App) *observer {
	return &observer{app: app, counters: map[*task.Task]*counter{}}
}

func running(app *lastcall.App) bool {
	return scope.Closed(app.Started()) && !scope.Closed(app.Stopping())
}

func (o *observer) counter(t *task.Task) *counter {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.counters[t] == nil {
		o.counters[t] = &counter{app: o.app, task: t}
	}
	return o.counters[t]
}

// forgetAllBut drops the counters of tasks that have left the app.
func (o *observer) forgetAllBut(tasks []*task.Task) {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.counters, func(t *task.Task, _ *counter) bool { return !slices.Contains(tasks, t) })
}

// countWait is how long a single answer waits for a fresh backlog.
const countWait = 2 * time.Second

// status waits up to wait for backlogs that are due, then makes do with the last ones.
func (o *observer) status(wait time.Duration) Status {
	tasks := services.Of[*task.Task](o.app)
	o.forgetAllBut(tasks)
	if running(o.app) {
		o.recount(tasks, wait)
	}
	status := Status{Status: o.app.Status(), Time: time.Now(), Tasks: []TaskStatus{}, Pools: []PoolStatus{}}
	if status.Stop != nil {
		status.Report = new(o.app.Report())
	}
	for _, t := range tasks {
		ts := TaskStatus{Stats: t.Stats()}
		if last := o.counter(t).last(); status.Ready {
			ts.Backlog, ts.BacklogAt = last.backlog, last.at
			if last.err != nil {
				ts.BacklogError = last.err.Error()
			}
		}
		status.Tasks = append(status.Tasks, ts)
	}
	for _, p := range services.Of[*pool.Pool](o.app) {
		status.Pools = append(status.Pools, PoolStatus{p.Name(), p.Stats()})
	}
	return status
}

func (o *observer) recount(tasks []*task.Task, wait time.Duration) {
	var counts []<-chan struct{}
	for _, t := range tasks {
		counts = append(counts, o.counter(t).refresh())
	}
	limit := time.After(wait)
	for _, done := range counts {
		select {
		case <-done:
		case <-limit:
			return
		case <-o.app.Stopping():
			return
		}
	}
}

func (h *handler) status(wait time.Duration) Status {
	over := scope.Closed(h.over)
	status := h.observer.status(wait)
	status.Exposed = slices.DeleteFunc(slices.Clone(groups), func(group string) bool { return !h.cfg.exposes(group) })
	status.CanSkip = h.canSkip()
	if over {
		// Only this server is left, and it cannot tell of its own end afterwards.
		status.State = lastcall.StateStopped
	}
	return status
}

func (h *handler) serveStatus(w http.ResponseWriter, r *http.Request) *Error {
	watch, refusal := flag(r, "watch")
	switch {
	case refusal != nil:
		return refusal
	case watch:
		h.streamStatus(w, r)
	default:
		writeJSON(w, http.StatusOK, jsonType, h.status(countWait))
	}
	return nil
}

const (
	watchInterval         = 500 * time.Millisecond
	watchIntervalStopping = 100 * time.Millisecond
)

// streamStatus sends a status per line. Unlike polling, it cannot miss the end of a quick stop.
func (h *handler) streamStatus(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Accel-Buffering", "no") // nginx
	control, lines := http.NewResponseController(w), json.NewEncoder(w)
	for {
		status := h.status(watchInterval / 5)
		_ = control.SetWriteDeadline(time.Now().Add(requestTimeout)) // not every writer has deadlines
		if lines.Encode(status) != nil || control.Flush() != nil || status.State == lastcall.StateStopped {
			return
		}
		interval, stopping := watchInterval, h.app.Stopping()
		if status.Stop != nil {
			if h.over == nil {
				return // a stream would hold up the server that it is in
			}
			interval, stopping = watchIntervalStopping, nil
		}
		select {
		case <-time.After(interval):
		case <-stopping:
		case <-h.over:
		case <-r.Context().Done():
			return
		}
	}
}
