package admin_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

// An instance is an app with the admin service, on a real socket.
type instance struct {
	t      *testing.T
	app    *lastcall.App
	client *admin.Client
	wait   func() error // for Run to return
}

func newApp() *lastcall.App {
	return lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
}

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func run(t *testing.T, app *lastcall.App) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- app.Run(t.Context()) }()
	wait = sync.OnceValue(func() error { return <-done })
	t.Cleanup(func() { _ = wait() })
	return wait
}

// launch adds admin to app, last, and runs it.
func launch(t *testing.T, app *lastcall.App, cfg admin.Config) *instance {
	t.Helper()
	if cfg.Listener == nil {
		cfg.Listener = listen(t, "127.0.0.1:0")
	}
	app.Add(admin.New(app, cfg))
	return &instance{t, app, admin.NewClient(cfg), run(t, app)}
}

// start runs an app with a phase per service, and waits until it is ready.
func start(t *testing.T, cfg admin.Config, services ...lastcall.Service) *instance {
	t.Helper()
	app := newApp()
	for _, s := range services {
		app.Add(s)
	}
	in := launch(t, app, cfg)
	waitReady(t, app)
	return in
}

func waitReady(t *testing.T, app *lastcall.App) {
	t.Helper()
	select {
	case <-app.Started():
	case <-app.Stopping():
		t.Fatalf("the app did not start: %v", app.Report())
	}
}

type answer struct {
	code   int
	body   string
	header http.Header
}

// send makes a request such as "GET /health". Headers are pairs of name and value.
func send(t *testing.T, base, request, body string, headers ...string) answer {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(t.Context(), method, base+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	client := http.Client{Timeout: testenv.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{resp.StatusCode, string(text), resp.Header}
}

// want makes a request without a body, and checks the code and a part of the answer.
func (in *instance) want(request string, code int, text string, headers ...string) answer {
	in.t.Helper()
	got := send(in.t, in.client.URL, request, "", headers...)
	if got.code != code || !strings.Contains(got.body, text) {
		in.t.Errorf("%s %q = %d %.300s; want %d with %q", request, headers, got.code, got.body, code, text)
	}
	return got
}

func (in *instance) status() admin.Status {
	in.t.Helper()
	status, err := in.client.Status(in.t.Context())
	if err != nil {
		in.t.Fatal(err)
	}
	return status
}

// holder is a service with one piece of work, which holds the stop until release is called.
func holder(t *testing.T, name string) (s lastcall.Service, release func()) {
	held, release := context.WithCancel(t.Context())
	return lastcall.Func(name, func(ctx context.Context) error {
		defer lastcall.Begin(ctx, "order 17").End(lastcall.Finished)
		<-ctx.Done()
		<-held.Done()
		return nil
	}), release
}

// A shelf is a source that delivers nothing, and shows the backlog that a test gives it.
type shelf struct {
	count func(context.Context) (task.Backlog, error)

	mu   sync.Mutex
	dead []string
}

func (s *shelf) task(name string) *task.Task {
	return task.New(task.Config[int]{Name: name, Source: s, Handle: func(context.Context, task.Item[int]) error { return nil }})
}

func (s *shelf) Open(context.Context, task.OpenOptions) (task.Session[int], error) { return s, nil }
func (s *shelf) Settle(context.Context, []task.Result) error                       { return nil }
func (s *shelf) Close(context.Context) error                                       { return nil }
func (s *shelf) SkipDead(context.Context, ...string) (int, error)                  { return 0, nil }

func (s *shelf) Claim(context.Context, task.Demand) (task.Claimed[int], error) {
	return task.Claimed[int]{Wait: time.Hour}, nil
}

func (s *shelf) Backlog(ctx context.Context) (task.Backlog, error) {
	if s.count != nil {
		return s.count(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return task.Backlog{Dead: int64(len(s.dead))}, nil
}

func (s *shelf) Dead(_ context.Context, limit int) (items []task.DeadItem, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range s.dead[:min(limit, len(s.dead))] {
		items = append(items, task.DeadItem{Key: key})
	}
	return items, nil
}

func (s *shelf) RetryDead(_ context.Context, keys ...string) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.dead)
	s.dead = slices.DeleteFunc(s.dead, func(key string) bool { return len(keys) == 0 || slices.Contains(keys, key) })
	return before - len(s.dead), nil
}
