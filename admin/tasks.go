package admin

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/internal/services"
	"github.com/lastcall/lastcall/task"
)

const maxListed = 1000

type (
	pauseAnswer struct {
		Task       string           `json:"task"`
		Paused     bool             `json:"paused"`
		FleetPause *task.FleetPause `json:"fleet_pause,omitempty"`
	}
	deadAnswer struct {
		Items []task.DeadItem `json:"items"`
	}
	wakeAnswer struct {
		Task string `json:"task"`
	}
)

// onTask guards a route and finds the task that its path names.
func (h *handler) onTask(serve func(*http.Request, *task.Task) (answer any, refusal *Error)) http.HandlerFunc {
	return h.guarded(func(w http.ResponseWriter, r *http.Request) *Error {
		t, refusal := h.findTask(r.PathValue("name"))
		if refusal != nil {
			return refusal
		}
		answer, refusal := serve(r, t)
		if refusal == nil {
			writeJSON(w, http.StatusOK, jsonType, answer)
		}
		return refusal
	})
}

func (h *handler) findTask(name string) (*task.Task, *Error) {
	var names []string
	for _, t := range services.Of[*task.Task](h.app) {
		if t.Name() == name {
			return t, nil
		}
		names = append(names, strconv.Quote(t.Name()))
	}
	if len(names) == 0 {
		return nil, errorf(http.StatusNotFound, "no task is named %.100q: this instance runs no tasks; after adding one, reload or restart it", name)
	}
	return nil, errorf(http.StatusNotFound, "no task is named %.100q; choose from %s", name, strings.Join(names, ", "))
}

func (h *handler) pause(r *http.Request, t *task.Task) (any, *Error) {
	t.Pause()
	h.log.Info("task paused", "task", t.Name(), "by", r.RemoteAddr)
	return pauseAnswerOf(t), nil
}

func (h *handler) resume(r *http.Request, t *task.Task) (any, *Error) {
	t.Resume()
	h.log.Info("task resumed", "task", t.Name(), "by", r.RemoteAddr)
	return pauseAnswerOf(t), nil
}

func pauseAnswerOf(t *task.Task) pauseAnswer {
	stats := t.Stats()
	return pauseAnswer{Task: stats.Name, Paused: stats.Paused, FleetPause: stats.FleetPause}
}

func wake(_ *http.Request, t *task.Task) (any, *Error) {
	t.Wake()
	return wakeAnswer{t.Name()}, nil
}

func (h *handler) listDead(r *http.Request, t *task.Task) (any, *Error) {
	limit, refusal := readLimit(r.URL.Query())
	if refusal != nil {
		return nil, refusal
	}
	items, refusal := askSource(h, r, func(ctx context.Context) ([]task.DeadItem, error) { return t.Dead(ctx, limit) })
	return deadAnswer{append([]task.DeadItem{}, items...)}, refusal
}

// askSource makes a call to a task's source on behalf of a request.
func askSource[R any](h *handler, r *http.Request, ask func(context.Context) (R, error)) (result R, refusal *Error) {
	if !running(h.app) {
		return result, errNotRunning
	}
	ctx, cancel := sourceContext(r.Context(), h.app)
	defer cancel()
	result, err := ask(ctx)
	return result, sourceError(err)
}

var errNotRunning = errorf(http.StatusServiceUnavailable, "the instance is starting or stopping; try again once it is ready")

func sourceError(err error) *Error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, task.ErrBadQuery):
		return errorf(http.StatusBadRequest, "%v", err)
	case errors.Is(err, errors.ErrUnsupported):
		return errorf(http.StatusNotImplemented, "%v", err)
	}
	return errorf(http.StatusBadGateway, "the task's source failed: %v", err)
}
