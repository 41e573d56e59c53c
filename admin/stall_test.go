package admin_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/task"
)

// inFakeTime runs app and returns a check of what its routes answer. It uses no socket, which would stop the fake clock.
func inFakeTime(t *testing.T, app *lastcall.App) (want func(path string, code int, parts ...string) string) {
	handler, err := admin.NewHandler(app, admin.Config{Token: "t"})
	if err != nil {
		t.Fatal(err)
	}
	run(t, app)
	waitReady(t, app)
	return func(path string, code int, parts ...string) string {
		t.Helper()
		request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/actuator"+path, nil), httptest.NewRecorder()
		if path == "/status" {
			request.Header.Set("Authorization", "Bearer t")
		}
		handler.ServeHTTP(answer, request)
		if answer.Code != code {
			t.Errorf("%s answers %d, want %d", path, answer.Code, code)
		}
		for _, part := range parts {
			if !strings.Contains(answer.Body.String(), part) {
				t.Errorf("%s lacks %s", path, part)
			}
		}
		return answer.Body.String()
	}
}

// A cutOff is a source on a network that can fail: claims are refused, and counts hang for as long as they may.
type cutOff struct {
	shelf
	down atomic.Bool
}

func newCutOff(app *lastcall.App) *cutOff {
	s := new(cutOff)
	s.count = func(ctx context.Context) (task.Backlog, error) {
		if s.down.Load() {
			<-ctx.Done()
		}
		return task.Backlog{}, ctx.Err()
	}
	app.Add(task.New(task.Config[int]{Name: "push", Source: s, Handle: func(context.Context, task.Item[int]) error { return nil }}))
	return s
}

func (s *cutOff) Open(context.Context, task.OpenOptions) (task.Session[int], error) { return s, nil }

func (s *cutOff) Claim(context.Context, task.Demand) (task.Claimed[int], error) {
	if s.down.Load() {
		return task.Claimed[int]{}, errors.New("no route to host")
	}
	return task.Claimed[int]{}, nil
}

func TestSourceUpClearsSoonAfterAnOutageThatLeftACountHanging(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		for _, watched := range []time.Duration{3 * time.Second, 25 * time.Second, 45 * time.Second} {
			app := newApp()
			source := newCutOff(app)
			want := inFakeTime(t, app)
			source.down.Store(true)
			time.Sleep(5 * time.Second)
			for end := time.Now().Add(watched); time.Now().Before(end); time.Sleep(time.Second) {
				want("/prometheus", 200, `lastcall_task_source_up{task="push"} 0`)
			}
			source.down.Store(false)
			time.Sleep(5 * time.Second)
			want("/prometheus", 200, `lastcall_task_source_up{task="push"} 1`, `lastcall_task_backlog{task="push"} 0`)
			app.Stop("done")
		}
	})
}

type blockedHandler struct {
	slog.Handler
	until <-chan struct{}
}

func (h blockedHandler) WithAttrs([]slog.Attr) slog.Handler { return h }

func (h blockedHandler) Handle(context.Context, slog.Record) error { <-h.until; return nil }

func TestWorkGoesOnWhileTheLogIsBlockedAndDroppedLinesAreCounted(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		app := lastcall.New(lastcall.Config{Logger: slog.New(blockedHandler{slog.Default().Handler(), t.Context().Done()})})
		rows := make([]int, 100)
		for i := range rows {
			rows[i] = i
		}
		push := task.New(task.Config[int]{
			Name: "push",
			Source: task.Poll(func(context.Context) (fetched []int, _ error) {
				fetched, rows = rows, nil
				return fetched, nil
			}),
			Handle: func(ctx context.Context, it task.Item[int]) error {
				for range 50 {
					lastcall.Logger(ctx).Info("working")
				}
				if it.Value%2 == 0 {
					return task.Permanent(errors.New("even"))
				}
				return nil
			},
		})
		app.Add(push)
		want := inFakeTime(t, app)
		time.Sleep(5 * time.Second)
		dropped := app.Status().LogDropped
		if s := push.Stats(); s.Done != 50 || s.Dead != 50 || dropped == 0 {
			t.Errorf("%d done, %d dead, %d lines dropped", s.Done, s.Dead, dropped)
		}
		want("/status", 200, fmt.Sprintf(`"log_dropped":%d`, dropped))
		want("/prometheus", 200, fmt.Sprintf("lastcall_log_dropped_lines_total %d", dropped))
	})
}

func TestAStallShowsInHealthStatusAndMetricsUntilItEnds(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		app := newApp()
		app.Add(new(shelf).task("well"))
		source := newCutOff(app)
		want := inFakeTime(t, app)
		well := func() {
			t.Helper()
			want("/health/tasks", 200, `{"status":"UP"}`)
			if metrics := want("/prometheus", 200); strings.Count(metrics, "\nlastcall_task_stalled{") != 12 {
				t.Errorf("want a series for each task and cause:\n%s", metrics)
			}
			want("/prometheus", 200, `lastcall_task_stalled{cause="database",task="push"} 0`, `lastcall_task_source_up{task="push"} 1`)
			if status := want("/status", 200); strings.Contains(status, `"stall"`) {
				t.Errorf("the status has a stall: %s", status)
			}
		}
		well()

		source.down.Store(true)
		time.Sleep(7 * time.Second)
		want("/health/tasks", 503, `{"status":"DOWN"}`)
		for _, path := range []string{"/health", "/health/readiness", "/health/liveness"} {
			want(path, 200, `{"status":"UP"}`)
		}
		want("/status", 200, `"stall":{"cause":"database","since":"2000-01-01T`, "no route to host")
		want("/prometheus", 200,
			`lastcall_task_stalled{cause="database",task="push"} 1`,
			`lastcall_task_stalled{cause="lock",task="push"} 0`,
			`lastcall_task_stalled{cause="database",task="well"} 0`)

		source.down.Store(false)
		time.Sleep(10 * time.Second)
		well()
	})
}
