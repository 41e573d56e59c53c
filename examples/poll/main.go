// Poll is the smallest case: two tasks that each fetch five items, split them into
// chunks of four over three workers, and fetch again when all are done.
//
//	go run ./examples/poll
//
// Press Ctrl+C at any moment: each task finishes the five it has fetched.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/task"
)

func main() {
	app := lastcall.New(lastcall.Config{})
	app.Add(newTask("orders"), newTask("invoices"))
	host.Main(app)
}

func newTask(name string) *task.Task {
	last := 0
	fetch := func(context.Context) ([]int, error) {
		ids := []int{last + 1, last + 2, last + 3, last + 4, last + 5}
		last += len(ids)
		fmt.Println(name, "fetched", ids)
		return ids, nil
	}
	return task.New(task.Config[int]{
		Name:      name,
		Source:    task.Poll(fetch),
		Workers:   3,
		BatchSize: 4,
		HandleBatch: func(_ context.Context, chunk []task.Item[int]) error {
			var ids []int
			for _, item := range chunk {
				time.Sleep(200 * time.Millisecond)
				ids = append(ids, item.Value)
			}
			fmt.Println(name, "handled", ids)
			return nil
		},
	})
}
