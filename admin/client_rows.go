package admin

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"github.com/lastcall/lastcall/task"
)

// Find is [task.Task.Find] for the task of that name.
func (c *Client) Find(ctx context.Context, name string, q task.Query) (task.Page, error) {
	var answer rowsAnswer
	err := c.call(ctx, http.MethodGet, taskPath(name, "/rows?"+encodeQuery(q)), nil, &answer, func() bool { return answer.Items != nil })
	return answer.Page, err
}

// ErrorGroups is [task.Task.ErrorGroups] for the task of that name.
func (c *Client) ErrorGroups(ctx context.Context, name string, f task.Filter, limit int) (task.ErrorSummary, error) {
	var answer errorsAnswer
	path := taskPath(name, "/errors?"+encodeQuery(task.Query{Filter: f, Limit: limit}))
	err := c.call(ctx, http.MethodGet, path, nil, &answer, func() bool { return answer.Groups != nil })
	return answer.ErrorSummary, err
}

// Story is [task.Task.Story] for the task of that name.
func (c *Client) Story(ctx context.Context, name, key string) (task.Story, error) {
	var answer storyAnswer
	err := c.call(ctx, http.MethodGet, taskPath(name, "/row?key="+url.QueryEscape(key)), nil, &answer, func() bool { return answer.State != "" })
	return answer.Story, err
}

// RetryDeadWhere is [task.Task.RetryDeadWhere] for the task of that name.
func (c *Client) RetryDeadWhere(ctx context.Context, name string, f task.Filter) (int, error) {
	body, err := encodeChoice(f)
	if err != nil {
		return 0, err
	}
	answer := retryAnswer{Retried: -1}
	err = c.call(ctx, http.MethodPost, taskPath(name, "/dead/retry"), body, &answer, func() bool { return answer.Retried >= 0 })
	return max(answer.Retried, 0), err
}

// SkipDeadWhere is [task.Task.SkipDeadWhere] for the task of that name. The instance must have [Config.Skip].
func (c *Client) SkipDeadWhere(ctx context.Context, name string, f task.Filter) (int, error) {
	body, err := encodeChoice(f)
	if err != nil {
		return 0, err
	}
	return c.skip(ctx, name, body)
}

// SkipAllDead is SkipDeadWhere for every dead item.
func (c *Client) SkipAllDead(ctx context.Context, name string) (int, error) {
	return c.skip(ctx, name, []byte(`{"all":true}`))
}

func (c *Client) skip(ctx context.Context, name string, body []byte) (int, error) {
	answer := skipAnswer{Skipped: -1}
	err := c.call(ctx, http.MethodPost, taskPath(name, "/dead/skip"), body, &answer, func() bool { return answer.Skipped >= 0 })
	return max(answer.Skipped, 0), err
}

func encodeQuery(q task.Query) string {
	values := url.Values{"key": q.Keys}
	set := func(name string, given bool, value string) {
		if given {
			values.Set(name, value)
		}
	}
	set("state", q.State != "", string(q.State))
	set("error", q.Error != "", q.Error)
	set("exact", q.Exact, "true")
	set("since", q.Since != 0, q.Since.String())
	set("limit", q.Limit != 0, strconv.Itoa(q.Limit))
	set("after", q.After != "", q.After)
	return values.Encode()
}

// encodeChoice gives an empty filter no body.
func encodeChoice(f task.Filter) ([]byte, error) {
	if f.State != "" && f.State != task.StateDead {
		return nil, errorf(http.StatusBadRequest, "only dead items can be retried or skipped, not %s ones", f.State)
	}
	req := mendRequest{Keys: f.Keys, Exact: f.Exact}
	if f.Error != "" || f.Exact {
		req.Error = &f.Error
	}
	if f.Since != 0 {
		req.Since = new(f.Since.String())
	}
	if len(req.Keys) == 0 && req.Error == nil && req.Since == nil {
		return nil, nil
	}
	return json.Marshal(req)
}
