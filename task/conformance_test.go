package task_test

import (
	"context"
	"sync"
	"testing"

	"github.com/lastcall/lastcall/task"
	"github.com/lastcall/lastcall/task/tasktest"
)

func TestPollConforms(t *testing.T) {
	tasktest.TestSource(t, func(*testing.T) tasktest.Fixture[int] {
		var mu sync.Mutex
		var backlog []int
		return tasktest.Fixture[int]{
			Source: func() task.Source[int] {
				return task.Poll(func(context.Context) (fetched []int, _ error) {
					mu.Lock()
					defer mu.Unlock()
					n := min(len(backlog), 20)
					fetched, backlog = backlog[:n], backlog[n:]
					return fetched, nil
				})
			},
			Add: func(numbers ...int) {
				mu.Lock()
				defer mu.Unlock()
				backlog = append(backlog, numbers...)
			},
			Number: func(n int) int { return n },
		}
	})
}
