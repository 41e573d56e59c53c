package admin_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/httpdrain"
	"github.com/lastcall/lastcall/internal/testenv"
)

func (in *instance) waitStopping(name string) {
	in.t.Helper()
	testenv.Eventually(in.t, name+" to be stopping", func() bool {
		for _, phase := range in.app.Status().Phases {
			if s := phase.Services[0]; s.Name == name {
				return s.State == lastcall.StateStopping
			}
		}
		return false
	})
}

func TestConfigFaultsComeTogetherBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	app := newApp()
	app.Add(admin.New(app, admin.Config{Listen: "7080", BasePath: "actuator", Token: "hush\n", Expose: []string{"metrics"}}))
	err := app.Run(t.Context())
	if !errors.Is(err, lastcall.ErrConfig) || strings.Contains(err.Error(), "hush") {
		t.Fatalf("Run = %v", err)
	}
	for _, want := range []string{"Listen: ", "127.0.0.1:7080", "BasePath: ", "Token: ", `Expose: "metrics"`, "prometheus"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %q:\n%v", want, err)
		}
	}
	if _, err := admin.NewHandler(nil, admin.Config{}); !errors.Is(err, lastcall.ErrConfig) {
		t.Errorf("NewHandler(nil) = %v", err)
	}
}

// A base path goes into the patterns of a ServeMux, which panics at a bad one.
func FuzzBasePathIsRefusedOrServed(f *testing.F) {
	for _, seed := range []string{"", "/", "//", "/a/b/", "/a//", "/../a", "/.", "/{x}", "/a b", "/é", "/%2F", "/health", "/tasks/x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, base string) {
		cfg := admin.Config{BasePath: base}
		h, err := admin.NewHandler(newApp(), cfg)
		if err != nil {
			return
		}
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, admin.NewClient(cfg).URL+"/health/liveness", nil))
		if w.Body.String() != up {
			t.Errorf("liveness under %q = %d %s", base, w.Code, w.Body)
		}
	})
}

func TestABusyPortFailsTheStartWithAdvice(t *testing.T) {
	t.Parallel()
	app := newApp()
	app.Add(admin.New(app, admin.Config{Listen: listen(t, "127.0.0.1:0").Addr().String()}))
	if err := app.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "another instance") {
		t.Errorf("Run = %v", err)
	}
}

func TestStopWaitsForTheReportAndThePortIsThenFree(t *testing.T) {
	t.Parallel()
	l := listen(t, "127.0.0.1:0")
	slow, release := holder(t, "slow")
	leaky := lastcall.Func("leaky", func(ctx context.Context) error {
		defer lastcall.Begin(ctx, "row 9").End(lastcall.Lost)
		<-ctx.Done()
		return nil
	})
	in := start(t, admin.Config{Shutdown: true, Listener: l}, leaky, slow)
	go func() {
		<-in.app.Stopping()
		release()
	}()
	report, err := in.client.Stop(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := l.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the listener is still open: %v", err)
	}
	if report.ExitCode != 3 || report.Finished != 1 || report.Lost != 1 || !strings.Contains(report.String(), "row 9") {
		t.Errorf("the report is:\n%v", report)
	}
	if err := in.wait(); !errors.Is(err, lastcall.ErrCutOff) {
		t.Errorf("Run = %v", err)
	}
}

func TestTheReportArrivesWhenAServiceUsesUpItsTime(t *testing.T) {
	t.Parallel()
	stuck, _ := holder(t, "stuck")
	app := newApp()
	app.Add(stuck).Timeout = 50 * time.Millisecond
	in := launch(t, app, admin.Config{Shutdown: true})
	waitReady(t, app)
	report, err := in.client.Stop(t.Context())
	if err != nil || report.ExitCode != 3 || report.Phases[0].Services[0].State != lastcall.StateAbandoned {
		t.Errorf("Stop = %v, %v", report, err)
	}
}

func watch(t *testing.T, base string) *bufio.Scanner {
	t.Helper()
	resp, err := http.Get(base + "/status?watch=true")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resp.Body.Close() })
	return bufio.NewScanner(resp.Body)
}

func TestTheStreamEndsWithTheReportOfEvenAnInstantStop(t *testing.T) {
	t.Parallel()
	in := start(t, admin.Config{}, new(shelf).task("push"))
	var last admin.Status
	for lines := watch(t, in.client.URL); lines.Scan(); in.app.Stop("enough") {
		if err := json.Unmarshal(lines.Bytes(), &last); err != nil {
			t.Fatal(err)
		}
	}
	if last.State != lastcall.StateStopped || last.Report == nil || last.Report.Phases[0].Services[0].Name != "push" {
		t.Errorf("the last line is %+v", last)
	}
}

func TestAHandlerNeverHoldsUpTheServerItIsIn(t *testing.T) {
	t.Parallel()
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler), Budget: testenv.Patience})
	cfg := admin.Config{Shutdown: true, Listener: listen(t, "127.0.0.1:0")}
	h, err := admin.NewHandler(app, cfg)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: h}
	app.Add(httpdrain.New(httpdrain.Config{Name: "api", Server: server, Listener: cfg.Listener, Quiet: 10 * time.Millisecond}))
	wait := run(t, app)
	waitReady(t, app)
	client := admin.NewClient(cfg)
	watch(t, client.URL).Scan()
	if report, err := client.Stop(t.Context()); report != nil || err != nil {
		t.Errorf("Stop = %v, %v; want neither", report, err)
	}
	if err := wait(); err != nil {
		t.Error(err)
	}
}

func dial(t *testing.T, l net.Listener, text string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	if _, err := io.WriteString(conn, text); err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestRequestsAreLimitedInSizeAndTime(t *testing.T) {
	t.Parallel()
	l := listen(t, "127.0.0.1:0")
	in := start(t, admin.Config{Listener: l, Shutdown: true})
	slow := dial(t, l, "GET /actuator/health HTTP/1.1\r\nHost: loc")

	for want, request := range map[string]string{
		"431": "GET /actuator/health HTTP/1.1\r\nHost: localhost\r\nCookie: " + strings.Repeat("x", 40<<10) + "\r\n\r\n",
		"413": "POST /actuator/shutdown HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2000000\r\n\r\n",
	} {
		if line, err := bufio.NewReader(dial(t, l, request)).ReadString('\n'); !strings.Contains(line, want) {
			t.Errorf("got %q, %v; want %s", line, err, want)
		}
	}
	if _, err := io.ReadAll(slow); err != nil {
		t.Errorf("half a request was not hung up on: %v", err)
	}
	in.want("GET /health", 200, up)
}

func TestStalledClientsDoNotSpoilTheStop(t *testing.T) {
	t.Parallel()
	l := listen(t, "127.0.0.1:0")
	in := start(t, admin.Config{Listener: l}, new(shelf).task("push"))
	dial(t, l, "")
	dial(t, l, "POST /actuator/tasks/push/dead/retry HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
	in.want("GET /health", 200, up)
	in.app.Stop("enough")
	if err := in.wait(); err != nil {
		t.Error(err)
	}
}

func TestClientKnowsAStrangerOnThePort(t *testing.T) {
	t.Parallel()
	for _, stranger := range []http.HandlerFunc{
		func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"ok":true}`) },
		func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) },
		http.NotFound,
	} {
		server := httptest.NewServer(stranger)
		client := &admin.Client{URL: server.URL}
		_, statusErr := client.Status(t.Context())
		_, stopErr := client.Stop(t.Context())
		_, deadErr := client.Dead(t.Context(), "push", 1)
		_, retryErr := client.RetryDead(t.Context(), "push")
		for _, err := range []error{statusErr, stopErr, deadErr, retryErr, client.Pause(t.Context(), "push")} {
			if err == nil || !strings.Contains(err.Error(), "not as lastcall does") {
				t.Errorf("got %v", err)
			}
		}
		server.Close()
	}
}
