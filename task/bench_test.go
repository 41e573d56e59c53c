package task_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/lastcall/lastcall/task"
)

// counter is a source that costs next to nothing, so that a benchmark measures the task.
type counter struct{ left int }

func (c *counter) Open(context.Context, task.OpenOptions) (task.Session[int], error) { return c, nil }
func (c *counter) Settle(context.Context, []task.Result) error                       { return nil }
func (c *counter) Close(context.Context) error                                       { return nil }

func (c *counter) Claim(_ context.Context, d task.Demand) (task.Claimed[int], error) {
	deliveries := make([]task.Delivery[int], min(d.Max, c.left))
	for i := range deliveries {
		deliveries[i].Item.Attempt = 1
	}
	c.left -= len(deliveries)
	return task.Claimed[int]{Deliveries: deliveries, Drained: c.left == 0}, nil
}

func BenchmarkItem(b *testing.B) {
	b.ReportAllocs()
	job := task.New(task.Config[int]{
		Name: "t", Source: &counter{left: b.N}, Workers: 8, UntilEmpty: true,
		Handle: func(context.Context, task.Item[int]) error { return nil },
	})
	if err := job.Run(b.Context()); err != nil || job.Stats().Done != int64(b.N) {
		b.Fatalf("%v, %d done", err, job.Stats().Done)
	}
}

func BenchmarkItemAmongPartitions(b *testing.B) {
	b.ReportAllocs()
	source := &depot{partitioned: true}
	for number := range 1000 {
		source.add(number, b.N/1000+1)
	}
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	var calls atomic.Int64
	work := task.New(task.Config[int]{Name: "t", Source: source, Workers: 8, Handle: func(context.Context, task.Item[int]) error {
		if calls.Add(1) == int64(b.N) {
			stop()
		}
		return nil
	}})
	b.ResetTimer()
	if err := work.Run(ctx); err != nil {
		b.Fatal(err)
	}
}
