package assemble

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/task"
)

var errOldConfigStays = errors.New("the tasks go on with the config that they had")

// A reloader keeps an app's tasks in step with the file, and owns their connections.
type reloader struct {
	logger *slog.Logger
	// plan reads the file again and plans its tasks. Faults that show in the file alone come back with them.
	plan func(old *config.File) (*pipelines, config.Faults)
	// replace gives the app its tasks.
	replace func([]lastcall.Service) error
	// services holds, by task, what the app was last given. Only reload uses it.
	services map[*task.Task]lastcall.Service

	mu      sync.Mutex // It guards all below.
	current *pipelines
	// next is set while the app changes from the tasks of current to its own.
	next   *pipelines
	closed bool
}

// reload is for [lastcall.App.OnReload], which makes one call at a time.
func (r *reloader) reload(ctx context.Context, stopping <-chan struct{}) error {
	old := r.current
	next, faults := r.plan(old.file)
	if next == nil {
		return faults.Err()
	}
	next.databases.borrow(old.databases)
	r.keepUnchanged(old, next)
	found := next.verifyBeside(ctx, old)
	for _, f := range faults {
		found = append(found, problem{Fault: f})
	}
	if len(found) > 0 {
		r.retire(next, old)
		return found.err()
	}
	next.databases.grow(ctx, old.databases) // ctx may not outlast the drain.
	if !r.begin(next) {
		r.retire(next, old)
		return context.Canceled
	}

	services, byTask := r.servicesOf(old, next)
	err := next.file.ExportInsteadOf(old.file)
	if err == nil {
		err = r.replace(services)
	}
	select {
	case <-stopping:
		return err // Tasks of either file may be running, so disconnect closes both.
	default:
	}
	if err != nil {
		r.end(old, next)
		return errors.Join(err, errOldConfigStays, old.file.ExportInsteadOf(next.file))
	}
	r.services = byTask
	r.end(next, old)
	for _, advice := range next.databases.advice() {
		r.logger.Warn(advice)
	}
	return nil
}

// keepUnchanged gives next the running pipeline of each task that has not changed, in place of the one that it planned.
func (r *reloader) keepUnchanged(old, next *pipelines) {
	planned := &pipelines{all: slices.Clone(next.all), databases: &stores{}}
	for i, name := range next.file.Tasks.Names() {
		if unchanged(old.file, next.file, name) {
			next.all[i], _ = old.named(name)
		}
	}
	r.retire(planned, next)
}

// servicesOf returns the services for the tasks of next. Those of tasks that run already are the ones that the app has.
func (r *reloader) servicesOf(old, next *pipelines) ([]lastcall.Service, map[*task.Task]lastcall.Service) {
	var services []lastcall.Service
	byTask := map[*task.Task]lastcall.Service{}
	for _, t := range next.tasks() {
		var s lastcall.Service = t
		if kept, ok := r.services[t]; ok {
			s = kept
		} else if before, err := old.named(t.Name()); err == nil && before.task() != t {
			s = &successor{Service: t, task: t, predecessor: before.task()}
		}
		services, byTask[t] = append(services, s), s
	}
	return services, byTask
}

// begin makes disconnect answerable for next, unless it has already run.
func (r *reloader) begin(next *pipelines) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.next = next
	}
	return !r.closed
}

// end settles which pipelines are at work, and closes the others.
func (r *reloader) end(working, idle *pipelines) {
	r.mu.Lock()
	closed := r.closed
	r.current, r.next = working, nil
	r.mu.Unlock()
	if !closed {
		r.retire(idle, working)
	}
}

// retire closes the connections of idle, but for those that it shares with working.
func (r *reloader) retire(idle, working *pipelines) {
	ctx, cancel := context.WithTimeout(context.Background(), disconnectTimeout)
	defer cancel()
	idle.without(working).close(ctx, r.logger)
}

// disconnect closes every connection, once the tasks have stopped. It waits for no reload: one that is still verifying closes its own.
func (r *reloader) disconnect(ctx context.Context) {
	r.mu.Lock()
	r.closed = true
	current, next := r.current, r.next
	r.mu.Unlock()
	if next != nil {
		next.without(current).close(ctx, r.logger)
	}
	current.close(ctx, r.logger)
}

// A successor is a task that takes the place of one with the same name. A pause outlasts the change.
type successor struct {
	lastcall.Service
	task, predecessor *task.Task
}

func (s *successor) Unwrap() lastcall.Service { return s.Service }

// Run asks about the pause only now, so that one given while the predecessor drained counts too.
func (s *successor) Run(ctx context.Context) error {
	if s.predecessor != nil && s.predecessor.Stats().PausedHere {
		s.task.Pause()
	}
	s.predecessor = nil
	return s.task.Run(ctx)
}
