package assemble

import (
	"context"
	"errors"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

// ListFleet returns the processes at work on the file's tasks, leaving out those that read a stream.
// Like [OpenTask] it needs only their databases.
func ListFleet(ctx context.Context, path string) (task.Fleet, error) {
	p, err := Load(path, Options{})
	if err != nil {
		return task.Fleet{}, err
	}
	defer p.pipelines.close(ctx, lastcall.Logger(ctx))

	var tasks []*task.Task
	for _, table := range p.pipelines.tables() {
		if err := p.faults.ofSource(table.entry.name).Err(); err != nil {
			return task.Fleet{}, err
		}
		if found := table.connect(ctx, forMending); len(found) > 0 {
			return task.Fleet{}, found.err()
		}
		tasks = append(tasks, table.task())
	}
	if len(tasks) == 0 {
		p.faults.add("tasks", errors.New("none works on a database, where the list of processes is kept"))
		return task.Fleet{}, p.faults.list.Err()
	}
	return task.ListFleet(ctx, tasks...), nil
}
