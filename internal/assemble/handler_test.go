package assemble

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/task"
)

func TestWebhooksTimeOutByDefault(t *testing.T) {
	if got := taskConfig[int](entry{keys: config.Task{Webhook: &config.Webhook{}}}, nil).Timeout; got != 30*time.Second {
		t.Errorf("got %v", got)
	}
}

func TestWaitingForTheDatabaseIsOutsideTheTimeout(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		cfg := task.Config[int]{Timeout: time.Second, Handle: func(context.Context, task.Item[int]) error { return nil }}
		then(&cfg, func(ctx context.Context, _ task.Item[int]) error {
			time.Sleep(time.Minute)
			return ctx.Err()
		}, nil)
		if err := cfg.Handle(t.Context(), task.Item[int]{}); err != nil || cfg.Timeout != 0 {
			t.Errorf("got %v, and the task's own timeout is %v", err, cfg.Timeout)
		}
	})
}

func TestSQLFollowsOnlyTheDeliveredRowsOfABatch(t *testing.T) {
	refused, broken := errors.New("refused"), errors.New("broken")
	cfg := task.Config[int]{HandleBatch: func(context.Context, []task.Item[int]) error { return task.BatchError{1: refused} }}
	var ran []int
	then(&cfg, nil, oneByOne(func(_ context.Context, item task.Item[int]) error {
		if ran = append(ran, item.Value); item.Value == 2 {
			return broken
		}
		return nil
	}))
	failed, _ := errors.AsType[task.BatchError](cfg.HandleBatch(t.Context(), []task.Item[int]{{Value: 0}, {Value: 1}, {Value: 2}}))
	if !slices.Equal(ran, []int{0, 2}) || len(failed) != 2 || !errors.Is(failed[1], refused) || !errors.Is(failed[2], broken) {
		t.Errorf("ran %v, failed %v", ran, failed)
	}
}
