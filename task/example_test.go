package task_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

func ExamplePoll() {
	inbox := []string{"a", "b", "c", "d", "e"}
	fetch := func(context.Context) (names []string, err error) {
		names, inbox = inbox, nil
		return names, nil
	}

	index := task.New(task.Config[string]{
		Name:       "index",
		Source:     task.Poll(fetch),
		BatchSize:  4,
		UntilEmpty: true,
		HandleBatch: func(_ context.Context, items []task.Item[string]) error {
			fmt.Println(len(items), "from", items[0].Value)
			return nil
		},
	})

	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(index)
	fmt.Println(app.Run(context.Background()))
	// Output:
	// 4 from a
	// 1 from e
	// <nil>
}

func ExampleEvery() {
	ctx, stop := context.WithCancel(context.Background())
	cleanUp := task.New(task.Config[time.Time]{
		Name:   "clean-up",
		Source: task.Every(time.Hour),
		Handle: func(context.Context, task.Item[time.Time]) error {
			fmt.Println("the first tick comes at once")
			stop()
			return nil
		},
	})
	fmt.Println(cleanUp.Run(ctx))
	// Output:
	// the first tick comes at once
	// <nil>
}

func ExamplePermanent() {
	outcome := func(status int) error {
		switch status {
		case 200:
			return nil
		case 422:
			return task.Permanent(errors.New("the receiver will never take it"))
		case 429:
			return task.RetryAfter(time.Minute, errors.New("slow down"))
		}
		return fmt.Errorf("status %d", status)
	}
	fmt.Println(outcome(422))
	// Output: the receiver will never take it
}
