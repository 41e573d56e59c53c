package admin_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/pool"
	"github.com/lastcall/lastcall/task"
)

func (in *instance) wantMetrics(lines ...string) string {
	in.t.Helper()
	text := in.want("GET /prometheus", 200, "").body
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line) {
			in.t.Errorf("the metrics lack %s", line)
		}
	}
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		in.t.Errorf("the linter finds %v, %v", problems, err)
	}
	return text
}

func TestMetricsTellWhatHappenedAndPassTheLinter(t *testing.T) {
	t.Parallel()
	batch := []int{1, 2, 3}
	sum := task.New(task.Config[int]{
		Name: "sum",
		Source: task.Poll(func(context.Context) (fetched []int, _ error) {
			fetched, batch = batch, nil
			return fetched, nil
		}),
		Handle: func(_ context.Context, it task.Item[int]) error {
			if it.Value == 2 {
				return task.Permanent(errors.New("even"))
			}
			return nil
		},
	})
	table := &shelf{count: func(context.Context) (task.Backlog, error) {
		return task.Backlog{Pending: 100_000, Capped: true, Waiting: 4, Dead: 2, Oldest: time.Now().Add(-1500 * time.Second)}, nil
	}}
	broken := &shelf{count: func(context.Context) (task.Backlog, error) { panic("no such table") }}
	jobs := pool.New(pool.Config{Name: "jobs", Workers: 3, Queue: 5})
	slow, _ := holder(t, "slow")
	in := start(t, admin.Config{}, slow, jobs, sum, table.task("push"), broken.task("mail"))
	if err := jobs.Submit(t.Context(), "job", func(context.Context) error { return nil }); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the work", func() bool { return sum.Stats().Done+sum.Stats().Dead == 3 && jobs.Stats().Done == 1 })

	text := in.wantMetrics(
		`lastcall_ready 1`,
		`lastcall_state{state="running"} 1`,
		`lastcall_task_items_total{outcome="done",task="sum"} 2`,
		`lastcall_task_items_total{outcome="dead",task="sum"} 1`,
		`lastcall_task_handler_duration_seconds_bucket{task="sum",le="300"} 3`,
		`lastcall_task_backlog{task="push"} 100000`,
		`lastcall_task_backlog_capped{task="push"} 1`,
		`lastcall_task_dead{task="push"} 2`,
		`lastcall_task_oldest_pending_age_seconds{task="push"} 15`,
		`lastcall_task_source_up{task="push"} 1`,
		`lastcall_task_stalled{cause="group",task="push"} 0`,
		`lastcall_task_source_up{task="mail"} 0`,
		`lastcall_pool_jobs_total{outcome="done",pool="jobs"} 1`,
		`lastcall_pool_queue_capacity{pool="jobs"} 5`,
		`lastcall_service_in_flight{name="slow"} 1`,
		`go_goroutines`,
	)
	if strings.Contains(text, `lastcall_task_backlog{task="mail"}`) {
		t.Error("a backlog that could not be counted has a value")
	}

	in.app.Stop("enough")
	in.waitStopping("slow")
	in.wantMetrics(
		`lastcall_ready 0`,
		`lastcall_state{state="draining"} 1`,
		`lastcall_phase_stopping{phase="2",services="slow"} 1`,
		`lastcall_phase_stopping{phase="3",services="jobs"} 0`,
		`lastcall_phase_stop_seconds{phase="1",services="admin"} 0`,
	)
}

func TestOddAndRepeatedNamesGiveValidMetrics(t *testing.T) {
	t.Parallel()
	idle := func(ctx context.Context) error { <-ctx.Done(); return nil }
	in := start(t, admin.Config{}, lastcall.Func("twin", idle), lastcall.Func("twin", idle), new(shelf).task("a\"\n\xff"))
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(admin.NewCollector(in.app))
	if problems, err := testutil.GatherAndLint(registry); err != nil || len(problems) > 0 {
		t.Errorf("the linter finds %v, %v", problems, err)
	}
}

func TestOwnRegistryIsServedAndLeftAsItWas(t *testing.T) {
	t.Parallel()
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "orders_total", Help: "Orders."}))
	cfg := admin.Config{Registry: registry}
	in := start(t, cfg)
	in.wantMetrics("orders_total 0", "lastcall_ready 1")
	if _, err := admin.NewHandler(in.app, cfg); err != nil {
		t.Errorf("a second handler of the same app: %v", err)
	}
	if _, err := admin.NewHandler(newApp(), cfg); !errors.Is(err, lastcall.ErrConfig) {
		t.Errorf("a handler of another app: %v", err)
	}
	in.app.Stop("enough")
	if err := in.wait(); err != nil {
		t.Fatal(err)
	}
	if n, err := testutil.GatherAndCount(registry); n != 1 || err != nil {
		t.Errorf("after the stop the registry has %d series, %v", n, err)
	}
}
