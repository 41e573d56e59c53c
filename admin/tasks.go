package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/task"
)

const maxDeadListed = 1000

type (
	pauseAnswer struct {
		Task   string `json:"task"`
		Paused bool   `json:"paused"`
	}
	deadAnswer struct {
		Items []task.DeadItem `json:"items"`
	}
	retryRequest struct {
		Keys []string `json:"keys"`
	}
	retryAnswer struct {
		Retried int `json:"retried"`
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
	for _, t := range servicesOf[*task.Task](h.app) {
		if t.Name() == name {
			return t, nil
		}
		names = append(names, strconv.Quote(t.Name()))
	}
	if len(names) == 0 {
		return nil, errorf(http.StatusNotFound, "no task is named %.100q: this instance runs no tasks; after adding one, restart it", name)
	}
	return nil, errorf(http.StatusNotFound, "no task is named %.100q; choose from %s", name, strings.Join(names, ", "))
}

func (h *handler) pause(r *http.Request, t *task.Task) (any, *Error) {
	t.Pause()
	h.log.Info("task paused", "task", t.Name(), "by", r.RemoteAddr)
	return pauseAnswer{t.Name(), true}, nil
}

func (h *handler) resume(r *http.Request, t *task.Task) (any, *Error) {
	t.Resume()
	h.log.Info("task resumed", "task", t.Name(), "by", r.RemoteAddr)
	return pauseAnswer{t.Name(), false}, nil
}

func (h *handler) listDead(r *http.Request, t *task.Task) (any, *Error) {
	limit, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), "100"))
	if err != nil || limit < 1 || limit > maxDeadListed {
		return nil, errorf(http.StatusBadRequest, "limit must be a number from 1 to %d", maxDeadListed)
	}
	if !running(h.app) {
		return nil, errNotRunning
	}
	ctx, cancel := sourceContext(r.Context(), h.app)
	defer cancel()
	items, err := t.Dead(ctx, limit)
	return deadAnswer{append([]task.DeadItem{}, items...)}, sourceError(err)
}

func (h *handler) retryDead(r *http.Request, t *task.Task) (any, *Error) {
	keys, refusal := readKeys(r)
	if refusal != nil {
		return nil, refusal
	}
	if !running(h.app) {
		return nil, errNotRunning
	}
	ctx, cancel := sourceContext(r.Context(), h.app)
	defer cancel()
	n, err := t.RetryDead(ctx, keys...)
	if n > 0 {
		h.observer.counter(t).expire()
		h.log.Info("dead items retried", "task", t.Name(), "items", n, "by", r.RemoteAddr)
	}
	return retryAnswer{n}, sourceError(err)
}

// readKeys returns no keys, which means all, only for an empty body: a misspelt
// field or a script's empty list must not retry everything.
func readKeys(r *http.Request) ([]string, *Error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBodyBytes))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, errTooLarge
	}
	if err == nil && len(bytes.TrimSpace(body)) == 0 && r.URL.RawQuery == "" {
		return nil, nil
	}
	var req retryRequest
	if err != nil || json.Unmarshal(body, &req) != nil || len(req.Keys) == 0 {
		return nil, errorf(http.StatusBadRequest, `send {"keys":["17","18"]} to retry those dead items, or no body and no query to retry all`)
	}
	return req.Keys, nil
}

var errNotRunning = errorf(http.StatusServiceUnavailable, "the instance is starting or stopping; try again once it is ready")

func sourceError(err error) *Error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errors.ErrUnsupported):
		return errorf(http.StatusNotImplemented, "%v", err)
	}
	return errorf(http.StatusBadGateway, "the task's source failed: %v", err)
}
