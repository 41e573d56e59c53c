package admin_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/task"
)

func TestPauseAndResumeFindATaskByAnyNameInsideWrappers(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"push", "a/b c?d#é%2F", ".."} {
		other, target := new(shelf).task("other"), new(shelf).task(name)
		in := start(t, admin.Config{}, other, lastcall.Restart(target, lastcall.RestartPolicy{}))
		if err := in.client.Pause(t.Context(), name); err != nil || !target.Stats().Paused || other.Stats().Paused {
			t.Errorf("Pause(%q) = %v, paused: %v", name, err, target.Stats().Paused)
		}
		if err := in.client.Resume(t.Context(), name); err != nil || target.Stats().Paused {
			t.Errorf("Resume(%q) = %v, paused: %v", name, err, target.Stats().Paused)
		}
	}
}

func TestAnUnknownTaskGetsTheListOfTasks(t *testing.T) {
	t.Parallel()
	in := start(t, admin.Config{}, new(shelf).task("push"), new(shelf).task("mail"))
	refusal, ok := errors.AsType[*admin.Error](in.client.Pause(t.Context(), "psuh"))
	if !ok || refusal.Status != 404 || !strings.Contains(refusal.Message, `"push", "mail"`) {
		t.Errorf("Pause = %v", refusal)
	}
}

func TestRetryTakesAllOnlyWhenAskedPlainly(t *testing.T) {
	t.Parallel()
	in := start(t, admin.Config{}, (&shelf{dead: []string{"1", "2", "3"}}).task("push"))
	for _, body := range []string{`{}`, `{"keys":[]}`, `{"key":["1"]}`, `{"keys":[1]}`, `null`, `keys=1`} {
		if got := send(t, in.client.URL, "POST /tasks/push/dead/retry", body); got.code != 400 {
			t.Errorf("%s: %d %s", body, got.code, got.body)
		}
	}
	in.want("POST /tasks/push/dead/retry?key=1", 400, "no query")
	in.want("GET /tasks/push/dead?limit=1001", 400, "1 to 1000")
	if items, err := in.client.Dead(t.Context(), "push", 2); err != nil || len(items) != 2 || in.status().Tasks[0].Backlog.Dead != 3 {
		t.Fatalf("Dead = %v, %v", items, err)
	}
	if n, err := in.client.RetryDead(t.Context(), "push", "2", "9"); n != 1 || err != nil {
		t.Errorf("RetryDead of one = %d, %v", n, err)
	}
	if dead := in.status().Tasks[0].Backlog.Dead; dead != 2 {
		t.Errorf("just after the retry the status shows %d dead, want 2", dead)
	}
	if n, err := in.client.RetryDead(t.Context(), "push"); n != 2 || err != nil {
		t.Errorf("RetryDead of all = %d, %v", n, err)
	}
}

func TestATaskWithoutABacklogSaysSo(t *testing.T) {
	t.Parallel()
	tick := task.New(task.Config[time.Time]{
		Name: "tick", Source: task.Every(time.Hour), Handle: func(context.Context, task.Item[time.Time]) error { return nil },
	})
	in := start(t, admin.Config{}, tick)
	in.want("GET /tasks/tick/dead", 501, "keeps no backlog")
	if got := in.status().Tasks[0]; got.Backlog != nil || got.BacklogError != "" {
		t.Errorf("the status is %+v", got)
	}
}

func TestWatchersShareOneCountAndASlowCountIsReusedLonger(t *testing.T) {
	t.Parallel()
	var counts atomic.Int32
	source := &shelf{count: func(context.Context) (task.Backlog, error) {
		counts.Add(1)
		time.Sleep(time.Second)
		return task.Backlog{Pending: 7}, nil
	}}
	in := start(t, admin.Config{}, source.task("push"))
	in.want("GET /health", 200, up)
	if counts.Load() != 0 {
		t.Error("the backlog was counted before anyone asked")
	}
	var watchers sync.WaitGroup
	for range 10 {
		watchers.Go(func() { _, _ = in.client.Status(t.Context()) })
	}
	watchers.Wait()
	time.Sleep(1200 * time.Millisecond) // a quick count would be stale by now
	in.want("GET /prometheus", 200, `lastcall_task_backlog{task="push"} 7`)
	if counts.Load() != 1 {
		t.Errorf("the backlog was counted %d times", counts.Load())
	}
}

func TestACountThatHangsDelaysNeitherTheStatusNorTheStop(t *testing.T) {
	t.Parallel()
	ended := make(chan error, 1)
	source := &shelf{count: func(ctx context.Context) (task.Backlog, error) {
		<-ctx.Done()
		ended <- ctx.Err()
		return task.Backlog{}, ctx.Err()
	}}
	in := start(t, admin.Config{}, source.task("push"))
	if got := in.status().Tasks[0]; got.Backlog != nil {
		t.Errorf("the backlog is %+v", got.Backlog)
	}
	in.app.Stop("enough")
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the count ended with %v, not with the stop", err)
	}
}
