package task_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
	"github.com/lastcall/lastcall/task/tasktest"
)

func ExampleSnooze() {
	payments := []string{"pending", "pending", "settled"}
	ship := task.New(task.Config[string]{
		Name: "ship", Source: tasktest.NewSource("order 7"), UntilEmpty: true,
		Handle: func(_ context.Context, item task.Item[string]) error {
			payment := payments[0]
			payments = payments[1:]
			fmt.Println("attempt", item.Attempt, payment)
			if payment == "pending" {
				return task.Snooze(time.Millisecond)
			}
			return nil
		},
	})
	fmt.Println(ship.Run(context.Background()))
	// Output:
	// attempt 1 pending
	// attempt 1 pending
	// attempt 1 settled
	// <nil>
}

func ExampleRateLimited() {
	calls := 0
	notify := task.New(task.Config[string]{
		Name: "notify", Source: tasktest.NewSource("order 7"), UntilEmpty: true, Attempts: 1,
		Handle: func(context.Context, task.Item[string]) error {
			if calls++; calls == 1 {
				return task.RateLimited(time.Millisecond, errors.New("too many requests"))
			}
			return nil
		},
	})
	err := notify.Run(context.Background())
	fmt.Println(calls, "calls on one attempt:", err)
	// Output: 2 calls on one attempt: <nil>
}

func ExampleOutcomeOf() {
	fmt.Println(task.OutcomeOf(errors.New("no answer")) == task.Retry)
	fmt.Println(task.OutcomeOf(task.Permanent(errors.New("no such user"))) == task.Dead)
	fmt.Println(task.OutcomeOf(task.Snooze(time.Minute)) == task.HandedBack)
	// Output:
	// true
	// true
	// true
}

func ExampleMiddleware() {
	trace := func(ctx context.Context, call task.Call, next func(context.Context) error) error {
		err := next(ctx)
		fmt.Println(call.Task, "item", call.Items[0].Key, "done:", task.OutcomeOf(err) == task.Done)
		return err
	}
	mail := task.New(task.Config[string]{
		Name: "mail", Source: tasktest.NewSource("ann"), UntilEmpty: true,
		Middleware: []task.Middleware{trace},
		Handle: func(ctx context.Context, _ task.Item[string]) error {
			lastcall.Logger(ctx).Debug("sending") // The line carries the task, key, id and attempt.
			return nil
		},
	})
	fmt.Println(mail.Run(context.Background()))
	// Output:
	// mail item 1 done: true
	// <nil>
}

func ExampleConfig_onResult() {
	mail := task.New(task.Config[string]{
		Name: "mail", Source: tasktest.NewSource("ann"), UntilEmpty: true,
		Handle: func(context.Context, task.Item[string]) error { return task.Permanent(errors.New("no such user")) },
		OnResult: func(_ context.Context, item task.Item[string], result task.Result) {
			if result.Outcome == task.Dead {
				fmt.Println("alert:", item.Value, "is dead:", result.Err)
			}
		},
	})
	fmt.Println(mail.Run(context.Background()))
	// Output:
	// alert: ann is dead: no such user
	// finished with 1 dead
}

func ExampleConfig_finishBacklog() {
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	source := tasktest.NewSource("a", "b", "c")
	app.Add(task.New(task.Config[string]{
		Name: "upload", Source: source, FinishBacklog: true,
		Handle: func(context.Context, task.Item[string]) error {
			app.Stop("the host is going away")
			return nil
		},
	}))
	err := app.Run(context.Background())
	fmt.Println(source.Done(), err)
	// Output: [a b c] <nil>
}

func ExampleConfig_batchWait() {
	source := tasktest.NewSource("a")
	time.AfterFunc(10*time.Millisecond, func() { source.Add("b") })
	index := task.New(task.Config[string]{
		Name: "index", Source: source, UntilEmpty: true, BatchSize: 2, BatchWait: time.Minute,
		HandleBatch: func(_ context.Context, items []task.Item[string]) error {
			fmt.Println("a batch of", len(items))
			return nil
		},
	})
	fmt.Println(index.Run(context.Background()))
	// Output:
	// a batch of 2
	// <nil>
}

func ExampleTask_SetWorkers() {
	var all sync.WaitGroup
	all.Add(3)
	var resize *task.Task
	resize = task.New(task.Config[string]{
		Name: "resize", Source: tasktest.NewSource("a", "b", "c"), UntilEmpty: true,
		Handle: func(context.Context, task.Item[string]) error {
			err := resize.SetWorkers(3)
			all.Done()
			all.Wait() // One worker alone would never get past this.
			return err
		},
	})
	err := resize.Run(context.Background())
	fmt.Println(resize.Stats().Workers, err)
	// Output: 3 <nil>
}

// A health check can say why work is not moving, and whose destination is down.
func ExampleStall() {
	describe := func(stats task.Stats) {
		if stats.Stall != nil {
			fmt.Println("stalled by the", stats.Stall.Cause)
		}
		if stats.Partitions != nil {
			for _, outage := range stats.Partitions.Outages {
				fmt.Println(outage.Partition, "is down:", outage.Error)
			}
		}
	}
	// In a program these come from the task's Stats method.
	describe(task.Stats{
		Stall:      &task.Stall{Cause: task.StallDestination},
		Partitions: &task.PartitionStats{Down: 1, Outages: []task.PartitionOutage{{Partition: "acme", Error: "connection refused"}}},
	})
	// Output:
	// stalled by the destination
	// acme is down: connection refused
}
