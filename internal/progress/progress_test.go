package progress

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/task"
)

// threeItems returns a task that has handled three items and ended.
func threeItems(t *testing.T) []*task.Task {
	t.Helper()
	items := []int{1, 2, 3}
	push := task.New(task.Config[int]{
		Name: "push", UntilEmpty: true,
		Source: task.Poll(func(context.Context) (next []int, _ error) {
			next, items = items, nil
			return next, nil
		}),
		Handle: func(context.Context, task.Item[int]) error { return nil },
	})
	if err := push.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	return []*task.Task{push}
}

func TestAnIdleTaskLogsNothingMore(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		tasks := threeItems(t)
		Log(ctx, slog.New(slog.NewTextHandler(&out, nil)), func() []*task.Task { return tasks }, time.Minute)
		if got := out.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "task=push done=3") {
			t.Errorf("got %q", got)
		}
	})
}

func TestBarsLeaveTheirLastStateAndFreeTheConsole(t *testing.T) {
	var out bytes.Buffer
	console := NewConsole(&out)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	console.Bars(ctx, threeItems(t))
	fmt.Fprint(console, "after")
	if got := out.String(); !strings.Contains(got, "3 of 3") || !strings.HasSuffix(got, "\nafter") {
		t.Errorf("got %q", got)
	}
}
