package admin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/services"
	"github.com/lastcall/lastcall/task"
)

type fleetPauseRequest struct {
	Reason string `json:"reason,omitempty"`
}

func (h *handler) serveFleet(w http.ResponseWriter, r *http.Request) *Error {
	fleet, refusal := askSource(h, r, func(ctx context.Context) (task.Fleet, error) {
		return task.ListFleet(ctx, services.Of[*task.Task](h.app)...), nil
	})
	if refusal == nil {
		writeJSON(w, http.StatusOK, jsonType, fleet)
	}
	return refusal
}

func (h *handler) pauseFleet(r *http.Request, t *task.Task) (any, *Error) {
	var req fleetPauseRequest
	body := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxBodyBytes))
	body.DisallowUnknownFields()
	if err := body.Decode(&req); err != nil && !errors.Is(err, io.EOF) {
		return nil, errorf(http.StatusBadRequest, `send {"reason":"why"}, or no body`)
	}
	return h.changeFleet(r, t, "task paused across the fleet", func(ctx context.Context) error { return t.PauseFleet(ctx, req.Reason) })
}

func (h *handler) resumeFleet(r *http.Request, t *task.Task) (any, *Error) {
	return h.changeFleet(r, t, "task resumed across the fleet", t.ResumeFleet)
}

func (h *handler) changeFleet(r *http.Request, t *task.Task, event string, change func(context.Context) error) (any, *Error) {
	if !running(h.app) {
		return nil, errNotRunning
	}
	ctx, cancel := sourceContext(r.Context(), h.app)
	defer cancel()
	switch err := change(ctx); {
	case errors.Is(err, lastcall.ErrConfig):
		return nil, errorf(http.StatusBadRequest, "%v", err)
	case err != nil:
		return nil, sourceError(err)
	}
	h.log.Info(event, "task", t.Name(), "by", r.RemoteAddr)
	return pauseAnswerOf(t), nil
}

// Fleet returns the processes at work on the instance's tasks, as [task.ListFleet] does there.
func (c *Client) Fleet(ctx context.Context) (task.Fleet, error) {
	var fleet task.Fleet
	err := c.call(ctx, http.MethodGet, "/fleet", nil, &fleet, func() bool { return fleet.Processes != nil })
	return fleet, err
}

// PauseFleet has the instance pause a task in every process, as [task.Task.PauseFleet] does.
func (c *Client) PauseFleet(ctx context.Context, name, reason string) error {
	body, _ := json.Marshal(fleetPauseRequest{reason}) // strings always encode
	var answer pauseAnswer
	return c.call(ctx, http.MethodPost, taskPath(name, "/fleet/pause"), body, &answer, func() bool { return answer.Task != "" })
}

// ResumeFleet undoes PauseFleet.
func (c *Client) ResumeFleet(ctx context.Context, name string) error {
	return c.control(ctx, taskPath(name, "/fleet/resume"))
}
