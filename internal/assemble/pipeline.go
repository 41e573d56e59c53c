package assemble

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/destination"
	"github.com/lastcall/lastcall/task"
)

// A pipeline is what stands behind one task: a table or a stream, and a destination.
type pipeline interface {
	task() *task.Task
	// connect opens the source, and nothing else.
	connect(context.Context, purpose) problems
	// verify connects the source and the destination and checks them. It changes
	// and sends nothing, and passes over whatever planning found at fault.
	verify(context.Context, purpose) (TaskFindings, problems)
	// close drops the pipeline's own connections. It may connect again afterwards.
	close(context.Context) error
}

// An entry is one task as the file gives it.
type entry struct {
	file *config.File
	name string
	keys config.Task
	// untilEmpty is the command line's flag.
	untilEmpty bool
	middleware []task.Middleware
}

// key returns the task's place in the file, such as "tasks.push".
func (e entry) key() string { return "tasks." + e.name }

// tableMates returns the file's other tasks on the same table.
func (e entry) tableMates() (mates []config.Task) {
	for _, other := range e.file.Tasks {
		sameTable := e.keys.Table != "" && strings.EqualFold(other.Value.Table, e.keys.Table) && e.file.DatabaseOf(other.Value) == e.file.DatabaseOf(e.keys)
		if other.Name != e.name && sameTable {
			mates = append(mates, other.Value)
		}
	}
	return mates
}

// taskConfig returns all of a task's config but its handler.
func taskConfig[T any](e entry, source task.Source[T]) task.Config[T] {
	c := e.keys
	cfg := task.Config[T]{
		Name: e.name, Source: source, Workers: destination.Workers(c), BatchSize: c.Batch, Timeout: destination.Timeout(c), Attempts: c.Attempts,
		BatchWait: c.BatchWait, OutageGrace: destination.OutageGrace(c, e.untilEmpty),
		Backoff: task.Backoff(c.Backoff), Rate: float64(c.Rate), PollInterval: c.PollInterval, UntilEmpty: e.untilEmpty,
		FinishBacklog: c.FinishBacklog, Middleware: e.middleware,
	}
	if c.Per != nil {
		cfg.PartitionWorkers, cfg.PartitionRate = c.Per.Workers, float64(c.Per.Rate)
	}
	return cfg
}

// traceparentOf returns what reads the producer's trace context from an item.
func traceparentOf[T any](e entry, format destination.Format[T]) func(T) string {
	return func(item T) string { return format.Traceparent(item, e.keys.Traceparent) }
}

// lateSource lets a task be made before its source is connected.
type lateSource[T any, S task.Source[T]] struct{ connected atomic.Pointer[S] }

func (l *lateSource[T, S]) Open(ctx context.Context, opts task.OpenOptions) (task.Session[T], error) {
	source := l.connected.Load()
	if source == nil {
		return nil, errors.New("not connected yet")
	}
	return (*source).Open(ctx, opts)
}

// planDestination returns the task's destination, or nil if it has none or that is at fault.
func planDestination[T any](e entry, faults *planFaults, format destination.Format[T]) *destination.Destination[T] {
	d, err := destination.New(destination.Config{Task: e.name, Dir: e.file.Dir, Keys: e.keys}, format)
	faults.add(e.key(), err)
	return d
}

// verifyDestination checks d, which may be nil, against the shape of its items, and connects it.
// For lastcall check it also tries what a run would leave to the first delivery.
func verifyDestination[T any](ctx context.Context, e entry, d *destination.Destination[T], shape destination.Shape, why purpose) (advice []string, found problems) {
	if d == nil {
		return nil, nil
	}
	err := d.Open(ctx)
	if err == nil && why == forChecking {
		advice, err = d.Probe(ctx)
	}
	return advice, append(place(e.file, e.key(), d.Check(shape)), placeMarked(e.file, e.key()+"."+d.Key(), err)...)
}
