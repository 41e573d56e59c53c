package admin

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall/task"
)

type (
	rowsAnswer struct {
		Task string `json:"task"`
		task.Page
		CanSkip bool `json:"can_skip"`
	}
	errorsAnswer struct {
		Task string `json:"task"`
		task.ErrorSummary
		CanSkip bool `json:"can_skip"`
	}
	storyAnswer struct {
		Task string `json:"task"`
		task.Story
	}
)

func (h *handler) listRows(r *http.Request, t *task.Task) (any, *Error) {
	q, refusal := readQuery(r, "state", "key", "error", "exact", "since", "limit", "after")
	if refusal != nil {
		return nil, refusal
	}
	page, refusal := askSource(h, r, func(ctx context.Context) (task.Page, error) { return t.Find(ctx, q) })
	return rowsAnswer{t.Name(), page, h.canSkip()}, refusal
}

func (h *handler) listErrors(r *http.Request, t *task.Task) (any, *Error) {
	q, refusal := readQuery(r, "state", "key", "error", "exact", "since", "limit")
	if refusal != nil {
		return nil, refusal
	}
	summary, refusal := askSource(h, r, func(ctx context.Context) (task.ErrorSummary, error) { return t.ErrorGroups(ctx, q.Filter, q.Limit) })
	return errorsAnswer{t.Name(), summary, h.canSkip()}, refusal
}

// showRow takes the key from the path, or else from the query, where no browser or proxy rewrites its slashes and dots.
func (h *handler) showRow(r *http.Request, t *task.Task) (any, *Error) {
	q, refusal := readQuery(r, "key")
	if refusal != nil {
		return nil, refusal
	}
	if key := r.PathValue("key"); key != "" {
		q.Keys = append(q.Keys, key)
	}
	if len(q.Keys) != 1 {
		return nil, errorf(http.StatusBadRequest, "give one key, as in rows/17 or row?key=17")
	}
	story, refusal := askSource(h, r, func(ctx context.Context) (task.Story, error) { return t.Story(ctx, q.Keys[0]) })
	return storyAnswer{t.Name(), story}, refusal
}

// readQuery refuses what it does not know, so that a misspelt filter does not pass for an answer.
func readQuery(r *http.Request, known ...string) (q task.Query, refusal *Error) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return q, errorf(http.StatusBadRequest, "the query is not URL-encoded: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, name) {
			return q, errorf(http.StatusBadRequest, "%.40q is not a parameter of this route; choose from %s", name, strings.Join(known, ", "))
		}
		if name != "key" && len(values[name]) > 1 {
			return q, errorf(http.StatusBadRequest, "%s is given more than once", name)
		}
	}
	q.State, q.Keys, q.Error, q.After = task.ItemState(values.Get("state")), values["key"], values.Get("error"), values.Get("after")
	if q.Limit, refusal = readLimit(values); refusal != nil {
		return q, refusal
	}
	if q.Exact, refusal = flag(r, "exact"); refusal != nil {
		return q, refusal
	}
	q.Since, refusal = readSince(values.Get("since"))
	return q, refusal
}

func readLimit(values url.Values) (int, *Error) {
	limit, err := strconv.Atoi(cmp.Or(values.Get("limit"), "100"))
	if err != nil || limit < 1 || limit > maxListed {
		return 0, errorf(http.StatusBadRequest, "limit must be a number from 1 to %d", maxListed)
	}
	return limit, nil
}

func readSince(text string) (time.Duration, *Error) {
	since, err := time.ParseDuration(text)
	if text != "" && (err != nil || since <= 0) {
		return 0, errorf(http.StatusBadRequest, "since is %.40q; give a time such as 90s, 30m or 24h", text)
	}
	return since, nil
}
