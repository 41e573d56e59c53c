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

// A handler tells the task when the fault is its destination's. No attempt is spent on that.
func ExampleUnavailable() {
	replies := []int{503, 429, 200}
	fetched := false
	notify := task.New(task.Config[string]{
		Name: "notify",
		Source: task.Poll(func(context.Context) ([]string, error) {
			if fetched {
				return nil, nil
			}
			fetched = true
			return []string{"order 7"}, nil
		}),
		OutageGrace: time.Hour,
		Backoff:     task.Backoff{Min: time.Millisecond},
		UntilEmpty:  true,
		Handle: func(_ context.Context, item task.Item[string]) error {
			status := replies[0]
			replies = replies[1:]
			fmt.Println(item.Value, "attempt", item.Attempt, "got", status)
			switch status {
			case 503:
				return task.Unavailable(errors.New("service unavailable"))
			case 429:
				return task.RateLimited(time.Millisecond, nil)
			}
			return nil
		},
	})
	if err := notify.Run(context.Background()); err != nil {
		fmt.Println(err)
	}
	// Output:
	// order 7 attempt 1 got 503
	// order 7 attempt 1 got 429
	// order 7 attempt 1 got 200
}
