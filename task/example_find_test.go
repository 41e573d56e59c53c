package task_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
	"github.com/lastcall/lastcall/task/tasktest"
)

// deadOf returns a task that has run, and whose items have died of these errors, in this order.
func deadOf(errs ...string) *task.Task {
	push := task.New(task.Config[string]{
		Name: "push", Source: tasktest.NewSource(errs...), UntilEmpty: true,
		Handle: func(_ context.Context, it task.Item[string]) error { return task.Permanent(errors.New(it.Value)) },
	})
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(push)
	_ = app.Run(context.Background()) // its error says that items are dead
	return push
}

func ExampleTask_Find() {
	push := deadOf("status 401", "no such user", "status 401", "status 401")

	q := task.Query{Filter: task.Filter{State: task.StateDead, Error: "401", Since: time.Hour}, Limit: 2}
	for {
		page, err := push.Find(context.Background(), q)
		if err != nil {
			log.Fatal(err)
		}
		for _, item := range page.Items {
			fmt.Println(item.Key, item.State, item.Error)
		}
		if q.After = page.Next; !page.More {
			break
		}
	}

	_, err := push.Find(context.Background(), task.Query{Filter: task.Filter{State: "gone"}})
	fmt.Println(errors.Is(err, task.ErrBadQuery))
	// Output:
	// 4 dead status 401
	// 3 dead status 401
	// 1 dead status 401
	// true
}

func ExampleTask_ErrorGroups() {
	push := deadOf("status 401", "no such user", "status 401")

	summary, err := push.ErrorGroups(context.Background(), task.Filter{}, 10)
	if err != nil {
		log.Fatal(err)
	}
	for _, group := range summary.Groups {
		fmt.Println(group.Count, group.State, group.Error)
	}
	// Output:
	// 2 dead status 401
	// 1 dead no such user
}

func ExampleTask_Story() {
	push := deadOf("no such user")

	story, err := push.Story(context.Background(), "1")
	fmt.Println(story.State, story.Attempts, story.Error, err)
	// Output: dead 1 no such user <nil>
}

func ExampleTask_RetryDeadWhere() {
	push := deadOf("status 401", "no such user", "status 401")

	fmt.Println(push.RetryDeadWhere(context.Background(), task.Filter{Error: "401"}))
	// Output: 2 <nil>
}

func ExampleTask_SkipDeadWhere() {
	push := deadOf("no such user", "no such user yet")

	fmt.Println(push.SkipDeadWhere(context.Background(), task.Filter{Error: "no such user", Exact: true}))
	// Output: 1 <nil>
}
