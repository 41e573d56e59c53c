package admin_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/task"
	"github.com/lastcall/lastcall/task/tasktest"
)

// withDeadItems starts an instance whose task, push, is paused after its items have died of these errors.
func withDeadItems(errs ...string) (client *admin.Client, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	push := task.New(task.Config[string]{
		Name: "push", Source: tasktest.NewSource(errs...),
		Handle: func(_ context.Context, it task.Item[string]) error { return task.Permanent(errors.New(it.Value)) },
	})
	cfg := admin.Config{Listener: listener, Skip: true}
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(admin.New(app, cfg), push)
	go app.Run(context.Background()) //nolint:errcheck // nothing in it can fail
	<-app.Started()
	for push.Stats().Dead < int64(len(errs)) {
		time.Sleep(time.Millisecond)
	}
	push.Pause()
	return admin.NewClient(cfg), func() { app.Stop("done") }
}

func ExampleClient_Find() {
	client, stop := withDeadItems("status 401", "no such user")
	defer stop()

	page, err := client.Find(context.Background(), "push", task.Query{Filter: task.Filter{Error: "401"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(page.Items[0].Key, page.Items[0].State, page.More)
	// Output: 1 dead false
}

func ExampleClient_ErrorGroups() {
	client, stop := withDeadItems("status 401", "status 401")
	defer stop()

	summary, err := client.ErrorGroups(context.Background(), "push", task.Filter{}, 10)
	fmt.Println(summary.Groups, err)
	// Output: [{dead status 401 2}] <nil>
}

func ExampleClient_Story() {
	client, stop := withDeadItems("no such user")
	defer stop()

	story, err := client.Story(context.Background(), "push", "1")
	fmt.Println(story.State, story.Error, err)
	// Output: dead no such user <nil>
}

func ExampleClient_RetryDeadWhere() {
	client, stop := withDeadItems("status 401", "no such user")
	defer stop()

	fmt.Println(client.RetryDeadWhere(context.Background(), "push", task.Filter{Error: "401"}))
	// Output: 1 <nil>
}

func ExampleClient_SkipDeadWhere() {
	client, stop := withDeadItems("status 401", "no such user")
	defer stop()

	fmt.Println(client.SkipDeadWhere(context.Background(), "push", task.Filter{Keys: []string{"2"}}))
	// Output: 1 <nil>
}

func ExampleClient_SkipAllDead() {
	client, stop := withDeadItems("status 401", "no such user")
	defer stop()

	fmt.Println(client.SkipAllDead(context.Background(), "push"))
	// Output: 2 <nil>
}

func ExampleClient_Wake() {
	client, stop := withDeadItems()
	defer stop()

	// After committing a row:
	fmt.Println(client.Wake(context.Background(), "push"))
	// Output: <nil>
}
