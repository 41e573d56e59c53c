package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

const maxAnswerBytes = 64 << 20

// A Client talks to a running instance. Its calls last as long as their contexts
// allow. When the instance refuses one, the error is an [*Error].
type Client struct {
	// URL includes the base path. The default is http://127.0.0.1:7080/actuator.
	URL string
	// Token is the instance's [Config.Token].
	Token string
	// HTTPClient by default uses no proxy and follows no redirect.
	HTTPClient *http.Client
}

var direct = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// NewClient returns a client for an instance on this machine that was started with cfg.
func NewClient(cfg Config) *Client {
	return &Client{URL: localURL(cfg.address(), cfg.basePath()), Token: cfg.Token}
}

// Status returns what the instance is doing.
func (c *Client) Status(ctx context.Context) (Status, error) {
	var status Status
	err := c.call(ctx, http.MethodGet, "/status", nil, &status, func() bool { return status.State != "" })
	return status, err
}

// Stop asks for the stop, waits for it and returns its report; the admin port is free
// by then. The report is nil if the routes come from [NewHandler], which cannot wait.
// Ending ctx ends the wait, not the stop.
func (c *Client) Stop(ctx context.Context) (*lastcall.Report, error) {
	var answer shutdownAnswer
	err := c.call(ctx, http.MethodPost, "/shutdown?wait=true", nil, &answer, func() bool { return answer.Message == farewell })
	return answer.Report, err
}

// Pause pauses a task in that instance alone, until Resume or a restart.
func (c *Client) Pause(ctx context.Context, name string) error {
	return c.control(ctx, taskPath(name, "/pause"))
}

// Resume undoes Pause.
func (c *Client) Resume(ctx context.Context, name string) error {
	return c.control(ctx, taskPath(name, "/resume"))
}

func (c *Client) control(ctx context.Context, path string) error {
	var answer pauseAnswer
	return c.call(ctx, http.MethodPost, path, nil, &answer, func() bool { return answer.Task != "" })
}

// Wake makes an idle task in that instance look at its source now.
func (c *Client) Wake(ctx context.Context, name string) error {
	return c.control(ctx, taskPath(name, "/wake"))
}

// Dead lists a task's dead items, latest first. The limit is from 1 to 1,000.
func (c *Client) Dead(ctx context.Context, name string, limit int) ([]task.DeadItem, error) {
	var answer deadAnswer
	path := taskPath(name, "/dead?limit="+strconv.Itoa(limit))
	err := c.call(ctx, http.MethodGet, path, nil, &answer, func() bool { return answer.Items != nil })
	return answer.Items, err
}

// RetryDead gives a task's dead items with these keys fresh attempts, and returns
// how many there were. With no keys it takes all.
func (c *Client) RetryDead(ctx context.Context, name string, keys ...string) (int, error) {
	var body []byte
	if len(keys) > 0 {
		body, _ = json.Marshal(mendRequest{Keys: keys}) // strings always encode
	}
	answer := retryAnswer{Retried: -1}
	err := c.call(ctx, http.MethodPost, taskPath(name, "/dead/retry"), body, &answer, func() bool { return answer.Retried >= 0 })
	return max(answer.Retried, 0), err
}

// taskPath escapes dots too, or the name ".." would be a step up.
func taskPath(name, rest string) string {
	return "/tasks/" + strings.ReplaceAll(url.PathEscape(name), ".", "%2E") + rest
}

// call decodes into answer. Another program on the port may send JSON too, so genuine must then hold.
func (c *Client) call(ctx context.Context, method, path string, body []byte, answer any, genuine func() bool) error {
	base := strings.TrimSuffix(cmp.Or(c.URL, localURL(defaultListen, defaultBasePath)), "/")
	req, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Accept", jsonType)
	if body != nil {
		req.Header.Set("Content-Type", jsonType)
	}
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	resp, err := cmp.Or(c.HTTPClient, direct).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes))
	if err != nil {
		return fmt.Errorf("reading the answer from %s: %w", req.URL.Host, err)
	}
	if resp.StatusCode == http.StatusOK && json.Unmarshal(text, answer) == nil && genuine() {
		return nil
	}
	if refusal := new(Error); json.Unmarshal(text, refusal) == nil && refusal.Status == resp.StatusCode && refusal.Message != "" {
		return refusal
	}
	return fmt.Errorf("%s answered with status %d, and not as lastcall does; check the admin address and base path", req.URL.Redacted(), resp.StatusCode)
}
