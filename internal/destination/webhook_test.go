package destination

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/task"
)

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// memory is a durable-looking source that shows how the task settles each item.
type memory struct {
	mu      sync.Mutex
	items   []task.Item[*record]
	results map[string]task.Result
}

func (m *memory) Open(context.Context, task.OpenOptions) (task.Session[*record], error) {
	return m, nil
}
func (m *memory) Close(context.Context) error { return nil }

func (m *memory) Claim(context.Context, task.Demand) (claimed task.Claimed[*record], _ error) {
	for _, it := range m.items {
		claimed.Deliveries = append(claimed.Deliveries, task.Delivery[*record]{Item: it, Receipt: it.ID})
	}
	claimed.Drained, m.items = m.items == nil, nil
	return claimed, nil
}

func (m *memory) Settle(_ context.Context, results []task.Result) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range results {
		m.results[r.Receipt.(string)] = r
	}
	return nil
}

// newTask returns a task that offers each item once, and the map that gets the results.
func newTask(d *Destination[*record], items ...task.Item[*record]) (*task.Task, map[string]task.Result) {
	source := &memory{items: items, results: map[string]task.Result{}}
	cfg := task.Config[*record]{Name: "t", Source: source, UntilEmpty: true, Handle: d.Handle}
	if d.keys.Batch > 0 {
		cfg.Handle, cfg.HandleBatch = nil, d.HandleBatch
	}
	return task.New(cfg), source.results
}

func settle(t *testing.T, d *Destination[*record], items ...task.Item[*record]) map[string]task.Result {
	t.Helper()
	work, results := newTask(d, items...)
	if err := work.Run(t.Context()); len(results) != len(items) { // a dead item fails the run too
		t.Fatal(err)
	}
	return results
}

func TestWebhookSendsASignedRowAndKeepsTheReply(t *testing.T) {
	const secret = "whsec_c2VjcmV0IHNlY3JldCBzZWNyZXQ="
	verifier, _ := standardwebhooks.NewWebhook(secret)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, password, _ := r.BasicAuth()
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, r.Method, " ", r.Host, r.RequestURI, " ", user, password, " ", r.Header.Get("Idempotency-Key"), r.Header.Get("Webhook-Id"), " ",
			r.Header.Get("Content-Type"), " ", string(body), " ", verifier.Verify(body, r.Header))
	})
	hook := config.Webhook{URL: strings.Replace(url, "//", "//me:p%40@", 1) + "/é {v}?q={v}#top", Method: "put", Secret: secret, Headers: map[string]string{"host": "shop"}}
	for body, want := range map[string]string{"": `application/json {"v":"a/b"}`, "v": "text/plain; charset=utf-8 a/b"} {
		it := item("d1", "v", "a/b")
		if err := build(t, config.Task{Webhook: &hook, Body: body}).Handle(t.Context(), it); err != nil {
			t.Fatal(err)
		}
		if got := it.Value.answer; got.status != 201 || string(got.body) != "PUT shop/%C3%A9%20a%2Fb?q=a%2Fb mep@ d1d1 "+want+" <nil>" {
			t.Errorf("got %d %s", got.status, got.body)
		}
	}
}

func TestWebhookStatusDecidesTheOutcome(t *testing.T) {
	var followed atomic.Bool
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var status int
		if _, err := fmt.Sscanf(r.URL.Path, "/%d", &status); err != nil {
			followed.Store(true)
			return
		}
		w.Header().Set("Location", "/elsewhere")
		w.Header().Set("Retry-After", map[int]string{
			429: "120", 503: time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), 502: "99999999999999999999", 500: "soon",
		}[status])
		w.WriteHeader(status)
		fmt.Fprintf(w, "no\x1b\n%s %s", r.Header.Get("Authorization"), r.RequestURI)
	})
	d := build(t, config.Task{Webhook: &config.Webhook{URL: url + "/{s}?key=hunter2", Dead: []int{410}, Headers: map[string]string{"Authorization": "Token hunter2x"}}})
	for status, want := range map[string]struct {
		outcome  task.Outcome
		from, to time.Duration
		text     string
	}{
		"204": {outcome: task.Done},
		"422": {outcome: task.Dead, text: `422 Unprocessable Entity: no\x1b\nToken ***`},
		"410": {outcome: task.Dead, text: "410"},
		"..":  {outcome: task.Dead, text: "cannot stand in the URL's path"},
		"400": {task.Retry, time.Second, 2 * time.Second, "400"},
		"307": {task.Retry, time.Second, 2 * time.Second, "redirects are not followed"},
		"500": {task.Retry, time.Second, 2 * time.Second, "500"},
		"429": {task.HandedBack, 2 * time.Minute, 2 * time.Minute, ""},
		"503": {task.Retry, 55 * time.Minute, time.Hour, "503"},
		"502": {task.Retry, 24 * time.Hour, 24 * time.Hour, "502"},
	} {
		got := settle(t, d, item("d", "s", status))["d"]
		if got.Outcome != want.outcome || got.Delay < want.from || got.Delay > want.to {
			t.Errorf("%s gave %+v", status, got)
		}
		if want.text != "" {
			wantError(t, got.Err, want.text)
		}
	}
	if followed.Load() {
		t.Error("a redirect was followed")
	}
}

func TestWebhookOutlastsBadReceivers(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/endless":
			for r.Context().Err() == nil {
				_, _ = w.Write(make([]byte, 1<<16))
			}
		case "/stalls":
			fmt.Fprint(w, "ok so far")
			_ = http.NewResponseController(w).Flush()
		case "/hangs-up":
			panic(http.ErrAbortHandler)
		}
		<-r.Context().Done()
	})
	d := build(t, config.Task{Webhook: &config.Webhook{URL: url + "/{how}?key=hunter2"}})
	for how, kept := range map[string]int{"endless": maxReply, "stalls": len("ok so far")} {
		it := item("d", "how", how)
		if err := d.Handle(t.Context(), it); err != nil || len(it.Value.answer.body) != kept {
			t.Errorf("%s: kept %d bytes, %v", how, len(it.Value.answer.body), err)
		}
	}
	wantError(t, d.Handle(t.Context(), item("d", "how", "hangs-up")), "no reply")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := d.Handle(ctx, item("d", "how", "silent")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a silent receiver gave %v", err)
	}
}

func TestARejectedBatchKillsOnlyTheBadRow(t *testing.T) {
	var mu sync.Mutex
	var bodies []string
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		bodies = append(bodies, r.Header.Get("Idempotency-Key")+string(body))
		if strings.Contains(string(body), "bad") {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	})
	d := build(t, config.Task{Batch: 100, Body: "v", Webhook: &config.Webhook{URL: url}})
	got := settle(t, d, item("a", "v", ` {"n":1}`), item("b", "v", "bad"), item("c", "v", "\xff"))
	if got["a"].Outcome != task.Done || got["b"].Outcome != task.Dead || got["c"].Outcome != task.Done || len(got) != 3 {
		t.Errorf("got %+v", got)
	}
	a, b, c := `{"id":"a","attempt":1,"row":{"n":1}}`, `{"id":"b","attempt":1,"row":"bad"}`, `{"id":"c","attempt":1,"row":"/w=="}`
	mu.Lock()
	defer mu.Unlock()
	if want := []string{"[" + a + "," + b + "," + c + "]", "[" + a + "]", "[" + b + "]", "[" + c + "]"}; !slices.Equal(bodies, want) {
		t.Errorf("got  %q\nwant %q", bodies, want)
	}
}

func TestWebhookReusesItsConnections(t *testing.T) {
	const workers = 8
	var clients sync.Map
	var arrived sync.WaitGroup
	d := build(t, config.Task{Webhook: &config.Webhook{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		clients.Store(r.RemoteAddr, true)
		arrived.Done()
		arrived.Wait()
		fmt.Fprint(w, "ok")
	})}})
	const rounds = 10
	for range rounds {
		arrived.Add(workers)
		var sent sync.WaitGroup
		for range workers {
			sent.Go(func() { _ = d.Handle(t.Context(), item("d")) })
		}
		sent.Wait()
	}
	count := 0
	for range clients.Range {
		count++
	}
	if count > 3*workers {
		t.Errorf("%d workers opened %d connections in %d rounds", workers, count, rounds)
	}
}
