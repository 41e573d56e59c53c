package destination

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/lastcall/lastcall/task"
)

const (
	// replyPatience bounds the wait for a body whose status has come.
	replyPatience = 5 * time.Second
	// maxRetryAfter keeps a receiver's slip from parking a row for years.
	maxRetryAfter = 24 * time.Hour
)

// What is taken for a secret when a request is shown: long path segments, as in
// a Slack URL, the values in the query, and every header but these.
var (
	longSegment  = regexp.MustCompile(`[^/]{20,}`)
	queryValue   = regexp.MustCompile(`=[^&]+`)
	plainHeaders = map[string]bool{"Accept": true, "Content-Type": true, "User-Agent": true}
)

type webhook struct {
	method      string
	origin      url.URL
	host        string // the Host header, if it is not the origin's
	path, query template
	headers     []header
	signer      *standardwebhooks.Webhook
	dead        []int
	secrets     []string // to strike from replies that echo the request
	transport   *http.Transport
}

type header struct {
	name  string
	value template
}

func newTransport() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	// The workers bound the connections. The default keeps only two idle.
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 0, 1<<16
	t.MaxResponseHeaderBytes = 256 << 10
	t.DisableCompression = true
	return t
}

func (*webhook) open(context.Context) error { return nil }
func (w *webhook) close()                   { w.transport.CloseIdleConnections() }

func (w *webhook) send(ctx context.Context, d *delivery) (reply, error) {
	req, err := w.request(d)
	if err != nil {
		return reply{}, task.Permanent(err)
	}
	// Unlike a Client, the transport follows no redirect and puts no URL in its errors.
	resp, err := w.transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		if errors.Is(err, io.EOF) {
			err = errors.New("the connection closed with no reply")
		}
		return reply{}, fmt.Errorf("webhook %s: %w", w.origin.Host, err)
	}
	answer := reply{resp.StatusCode, readReply(resp)}
	if answer.status/100 == 2 {
		return answer, nil
	}

	err = w.failure(answer)
	if slices.Contains(w.dead, answer.status) {
		return answer, task.Permanent(err)
	}
	if wait := retryAfter(resp.Header.Get("Retry-After")); wait > 0 {
		return answer, task.RetryAfter(wait, err)
	}
	return answer, err
}

var userAgent = []string{"lastcall"}

func (w *webhook) request(d *delivery) (*http.Request, error) {
	target := w.origin
	var err error
	if target.RawPath, err = w.path.expand(d.values); err != nil {
		return nil, err
	}
	if target.Path, err = url.PathUnescape(target.RawPath); err != nil {
		return nil, err
	}
	if target.RawQuery, err = w.query.expand(d.values); err != nil {
		return nil, err
	}

	// With this key, even empty, the transport itself repeats a request that
	// met an idle connection just as the server closed it.
	head := http.Header{"User-Agent": userAgent, "Idempotency-Key": nil}
	if !d.batch {
		head["Idempotency-Key"] = []string{d.id}
	}
	req := &http.Request{Method: w.method, URL: &target, Host: w.host, Header: head}
	var body []byte
	if w.method != http.MethodGet && len(d.body) > 0 {
		body = d.body
		head["Content-Type"] = []string{d.contentType}
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
		req.ContentLength = int64(len(body))
	}
	for _, h := range w.headers {
		value, err := h.value.expand(d.values)
		if err != nil {
			return nil, err
		}
		head[h.name] = []string{value}
	}
	if w.signer != nil {
		now := time.Now()
		signature, err := w.signer.Sign(d.id, now, body)
		if err != nil {
			return nil, err
		}
		head["Webhook-Id"] = []string{d.id}
		head["Webhook-Timestamp"] = []string{strconv.FormatInt(now.Unix(), 10)}
		head["Webhook-Signature"] = []string{signature}
	}
	return req, nil
}

// readReply returns what comes of the body within the limits. The status has
// decided the outcome already, so a body that breaks off is no failure.
func readReply(resp *http.Response) []byte {
	defer resp.Body.Close()
	if resp.ContentLength == 0 {
		return nil
	}
	giveUp := time.AfterFunc(replyPatience, func() { _ = resp.Body.Close() })
	defer giveUp.Stop()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	return body
}

func (w *webhook) failure(answer reply) error {
	text := strings.TrimSpace(fmt.Sprintf("webhook %s answered %d %s", w.origin.Host, answer.status, http.StatusText(answer.status)))
	if answer.status/100 == 3 {
		return fmt.Errorf("%s: redirects are not followed, so give the final URL", text)
	}
	body := answer.body
	for _, secret := range w.secrets {
		if len(secret) >= 6 { // striking "1" or "json" would only garble the reply
			body = bytes.ReplaceAll(body, []byte(secret), []byte(hidden))
		}
	}
	if shown := excerpt(body, 200); shown != "" {
		text += ": " + shown
	}
	return errors.New(text)
}

// retryAfter reads seconds or a date. It is not positive for anything else.
func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(time.Until(at), maxRetryAfter)
	}
	return 0
}

func (w *webhook) render(d *delivery) (string, error) {
	shown := *w
	shown.path = w.path.mapLiterals(func(s string) string { return longSegment.ReplaceAllStringFunc(s, hideToken) })
	shown.query = w.query.mapLiterals(func(s string) string { return queryValue.ReplaceAllString(s, "="+hidden) })
	shown.headers = nil
	for _, h := range w.headers {
		shown.setHeader(h.name, h.value.mapLiterals(func(s string) string {
			if s == "" || plainHeaders[h.name] {
				return s
			}
			return hidden
		}))
	}
	req, err := shown.request(d)
	if err != nil {
		return "", err
	}
	if w.signer != nil {
		req.Header.Set("Webhook-Signature", "v1,"+hidden) // a real one could be replayed
	}
	lines := []string{req.Method + " " + req.URL.String()}
	for _, name := range slices.Sorted(maps.Keys(req.Header)) {
		for _, value := range req.Header[name] {
			lines = append(lines, name+": "+value)
		}
	}
	return strings.Join(lines, "\n"), nil
}

// hideToken hides a path segment unless it is made of lower-case words.
func hideToken(segment string) string {
	if strings.ContainsAny(segment, "-_") && strings.Trim(segment, "abcdefghijklmnopqrstuvwxyz-_.") == "" {
		return segment
	}
	return hidden
}
