package admin

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/scope"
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
}

// TaskStatus is one task of a [Status].
type TaskStatus struct {
	task.Stats
	// Backlog is the latest count. It is nil if the source keeps no backlog or
	// could not count it, and while the app is starting or stopping.
	Backlog *task.Backlog `json:"backlog,omitempty"`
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

// servicesOf returns the app's services of one type, looking inside wrappers.
func servicesOf[S lastcall.Service](app *lastcall.App) []S {
	var found []S
	for _, s := range app.Services() {
		for s != nil {
			if match, ok := s.(S); ok {
				found = append(found, match)
				break
			}
			wrapper, ok := s.(interface{ Unwrap() lastcall.Service })
			if !ok {
				break
			}
			s = wrapper.Unwrap()
		}
	}
	return found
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

// countPatience is how long a single answer waits for a fresh backlog.
const countPatience = 2 * time.Second

// status waits up to patience for backlogs that are due, then makes do with the last ones.
func (o *observer) status(patience time.Duration) Status {
	tasks := servicesOf[*task.Task](o.app)
	if running(o.app) {
		o.recount(tasks, patience)
	}
	status := Status{Status: o.app.Status(), Time: time.Now(), Tasks: []TaskStatus{}, Pools: []PoolStatus{}}
	if status.Stop != nil {
		status.Report = new(o.app.Report())
	}
	for _, t := range tasks {
		ts := TaskStatus{Stats: t.Stats()}
		if last := o.counter(t).last(); status.Ready {
			ts.Backlog = last.backlog
			if last.err != nil {
				ts.BacklogError = last.err.Error()
			}
		}
		status.Tasks = append(status.Tasks, ts)
	}
	for _, p := range servicesOf[*pool.Pool](o.app) {
		status.Pools = append(status.Pools, PoolStatus{p.Name(), p.Stats()})
	}
	return status
}

func (o *observer) recount(tasks []*task.Task, patience time.Duration) {
	var counts []<-chan struct{}
	for _, t := range tasks {
		counts = append(counts, o.counter(t).refresh())
	}
	limit := time.After(patience)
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

func (h *handler) status(patience time.Duration) Status {
	over := scope.Closed(h.over)
	status := h.observer.status(patience)
	status.Exposed = slices.DeleteFunc(slices.Clone(groups), func(group string) bool { return !h.cfg.exposes(group) })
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
		writeJSON(w, http.StatusOK, jsonType, h.status(countPatience))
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
