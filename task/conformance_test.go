package task_test

import (
	"context"
	"sync"
	"testing"

	"github.com/lastcall/lastcall/internal/sourcetest"
	"github.com/lastcall/lastcall/task"
)

func TestPollConforms(t *testing.T) {
	sourcetest.Run(t, func(*testing.T) sourcetest.Fixture[int] {
		var mu sync.Mutex
		var backlog []int
		return sourcetest.Fixture[int]{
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
