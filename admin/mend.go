package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/lastcall/lastcall/task"
)

type (
	// mendRequest chooses dead items. A field that is absent differs from one that is empty.
	mendRequest struct {
		Keys  []string `json:"keys,omitempty"`
		Error *string  `json:"error,omitempty"`
		Exact bool     `json:"exact,omitempty"`
		Since *string  `json:"since,omitempty"`
		All   bool     `json:"all,omitempty"`
	}
	retryAnswer struct {
		Retried int `json:"retried"`
	}
	skipAnswer struct {
		Skipped int `json:"skipped"`
	}
)

func (h *handler) canSkip() bool { return h.cfg.Skip && h.cfg.exposes(exposeTasks) }

func (h *handler) retryDead(r *http.Request, t *task.Task) (any, *Error) {
	body, refusal := readBody(r)
	if refusal != nil {
		return nil, refusal
	}
	if len(body) == 0 && r.URL.RawQuery == "" {
		body = []byte(`{"all":true}`)
	}
	f, _, refusal := readChoice(body, true, choiceUsage("retry", "no body and no query to retry all"))
	if refusal != nil {
		return nil, refusal
	}
	n, refusal := h.mend(r, t, "retried", func(ctx context.Context) (int, error) { return t.RetryDeadWhere(ctx, f) })
	return retryAnswer{n}, refusal
}

func (h *handler) skipDead(r *http.Request, t *task.Task) (any, *Error) {
	if !h.canSkip() {
		return nil, errorf(http.StatusNotFound, "skipping over HTTP is switched off; use lastcall dead skip, or set skip to true in the admin config and restart")
	}
	if r.URL.RawQuery != "" {
		return nil, errorf(http.StatusBadRequest, "this route takes no query; choose the dead items in the body")
	}
	body, refusal := readBody(r)
	if refusal != nil {
		return nil, refusal
	}
	f, all, refusal := readChoice(body, false, choiceUsage("skip", `{"all":true}; it cannot be undone`))
	if refusal != nil {
		return nil, refusal
	}
	skip := func(ctx context.Context) (int, error) { return t.SkipDeadWhere(ctx, f) }
	if all {
		skip = t.SkipAllDead
	}
	n, refusal := h.mend(r, t, "skipped", skip)
	return skipAnswer{n}, refusal
}

func (h *handler) mend(r *http.Request, t *task.Task, did string, do func(context.Context) (int, error)) (int, *Error) {
	n, refusal := askSource(h, r, do)
	if n > 0 {
		h.observer.counter(t).expire()
		h.log.Info("dead items "+did, "task", t.Name(), "items", n, "by", r.RemoteAddr)
	}
	if n > 0 && refusal != nil {
		refusal.Message += fmt.Sprintf(" (%s %d before that; ask again for the rest)", did, n)
	}
	return n, refusal
}

func readBody(r *http.Request) ([]byte, *Error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBodyBytes))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, errTooLarge
	} else if err != nil {
		return nil, errorf(http.StatusBadRequest, "the request's body could not be read: %v", err)
	}
	return bytes.TrimSpace(body), nil
}

// readChoice never takes more items than were meant: a misspelt field, or a script's empty list or text, is refused.
// With lenient, unknown fields pass beside keys, as clients of retry may count on.
func readChoice(body []byte, lenient bool, usage *Error) (f task.Filter, all bool, refusal *Error) {
	var req mendRequest
	var fields map[string]any
	if json.Unmarshal(body, &req) != nil || json.Unmarshal(body, &fields) != nil {
		return f, false, usage
	}
	for name, value := range fields {
		known := slices.Contains([]string{"keys", "error", "exact", "since", "all"}, name)
		if known && value == nil || !known && (!lenient || len(req.Keys) == 0) {
			return f, false, usage
		}
	}

	f.Keys, f.Exact = req.Keys, req.Exact
	if req.Error != nil {
		f.Error = *req.Error
	}
	if req.Since != nil {
		if f.Since, refusal = readSince(*req.Since); refusal != nil {
			return f, false, refusal
		}
	}
	chosen := req.Keys != nil || req.Error != nil || req.Since != nil
	empty := req.Keys != nil && len(req.Keys) == 0 || req.Error != nil && f.Error == "" && !f.Exact || req.Since != nil && f.Since == 0
	if chosen == req.All || empty || f.Exact && req.Error == nil {
		return f, false, usage
	}
	return f, req.All, nil
}

func choiceUsage(verb, orAll string) *Error {
	return errorf(http.StatusBadRequest, `send {"keys":["17","18"]} or {"error":"TEXT","since":"1h"} to %s those dead items, or %s`, verb, orAll)
}
