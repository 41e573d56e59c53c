package tasktest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/task"
	"github.com/lastcall/lastcall/task/tasktest"
)

func TestConformance(t *testing.T) {
	tasktest.TestSource(t, func(*testing.T) tasktest.Fixture[int] {
		source := tasktest.NewSource[int]()
		return tasktest.Fixture[int]{
			Source:  func() task.Source[int] { return source },
			Add:     source.Add,
			Number:  func(n int) int { return n },
			Durable: true,
		}
	})
}

func TestRetriesPassInFakeTime(t *testing.T) {
	faketime.Prepare(t)
	synctest.Test(t, func(t *testing.T) {
		source, began := tasktest.NewSource("ann"), time.Now()
		err := task.New(task.Config[string]{
			Name: "mail", Source: source, Attempts: 8, UntilEmpty: true,
			Handle: func(context.Context, task.Item[string]) error { return errors.New("bounced") },
		}).Run(t.Context())
		if err == nil || len(source.Dead()) != 1 || time.Since(began) < 2*time.Minute {
			t.Errorf("after %v: %v, dead %v", time.Since(began), err, source.Dead())
		}
	})
}

func ExampleSource() {
	source := tasktest.NewSource("ann@example.com", "bob")
	source.Add("cy@example.com")
	mail := task.New(task.Config[string]{
		Name:       "mail",
		Source:     source,
		UntilEmpty: true,
		Handle: func(_ context.Context, item task.Item[string]) error {
			if item.Value == "bob" {
				return task.Permanent(errors.New("not an address"))
			}
			return nil
		},
	})
	fmt.Println(mail.Run(context.Background()))
	fmt.Println(source.Done(), source.Dead())
	// Output:
	// finished with 1 dead
	// [ann@example.com cy@example.com] [bob]
}

// This is the body of a test of your own source. Here the source in memory stands in for it.
func ExampleTestSource() {
	_ = func(t *testing.T) {
		tasktest.TestSource(t, func(*testing.T) tasktest.Fixture[int] {
			backlog := tasktest.NewSource[int]()
			return tasktest.Fixture[int]{
				Source:  func() task.Source[int] { return backlog },
				Add:     backlog.Add,
				Number:  func(n int) int { return n },
				Durable: true,
			}
		})
	}
}
