package admin_test

import (
	"context"
	"testing"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
)

const (
	up           = `{"status":"UP"}`
	outOfService = `{"status":"OUT_OF_SERVICE"}`
	bye          = `{"message":"Shutting down, bye..."}`
	actuatorV3   = "application/vnd.spring-boot.actuator.v3+json"
	actuatorV2   = "application/vnd.spring-boot.actuator.v2+json"
)

func TestProbesAnswerFromStartUpToTheLastPhase(t *testing.T) {
	t.Parallel()
	migrated, migrate := context.WithCancel(t.Context())
	backup, finishBackup := holder(t, "backup")
	app := newApp()
	app.Add(backup)
	app.Add(lastcall.OnStart("migrate", func(context.Context) error { <-migrated.Done(); return nil }))
	in := launch(t, app, admin.Config{BasePath: "/xxx/", Shutdown: true})
	exactly := func(request string, code int, body string) {
		t.Helper()
		if got := in.want(request, code, body); got.body != body || got.header.Get("Content-Type") != actuatorV3 {
			t.Errorf("%s = %q as %s", request, got.body, got.header.Get("Content-Type"))
		}
	}
	probes := func(code int, body string) {
		t.Helper()
		exactly("GET /health", code, body)
		exactly("GET /health/readiness", code, body)
		exactly("GET /health/liveness", 200, up)
	}

	probes(503, outOfService)
	migrate()
	waitReady(t, app)
	probes(200, up)
	exactly("POST /shutdown", 200, bye)
	probes(503, outOfService)
	exactly("POST /shutdown", 200, bye)
	in.waitStopping("backup")
	probes(503, outOfService)
	finishBackup()
	if err := in.wait(); err != nil {
		t.Error(err)
	}
}

func TestActuatorContentTypeFollowsAccept(t *testing.T) {
	t.Parallel()
	in := start(t, admin.Config{})
	for accept, want := range map[string]string{
		"*/*":                                   actuatorV3, // curl and the kubelet
		"application/json":                      "application/json",
		actuatorV2:                              actuatorV2,
		"text/html,*/*;q=0.8":                   actuatorV3,
		"text/plain":                            actuatorV3,
		actuatorV3 + ";q=0.5, application/json": "application/json",
	} {
		if got := in.want("GET /health", 200, up, "Accept", accept).header.Get("Content-Type"); got != want {
			t.Errorf("Accept %q gives %q, want %q", accept, got, want)
		}
	}
	in.want("HEAD /health", 200, "")
}

func TestShutdownIsAnsweredEvenIfTheAppStopsAtOnce(t *testing.T) {
	t.Parallel()
	for range 20 {
		in := start(t, admin.Config{Shutdown: true})
		in.want("POST /shutdown", 200, bye)
		if err := in.wait(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOnlyAPostThatIsSwitchedOnStops(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		cfg     admin.Config
		request string
		code    int
		text    string
	}{
		{admin.Config{}, "POST /shutdown", 404, "set shutdown to true"},
		{admin.Config{Expose: []string{"health", "shutdown"}}, "POST /shutdown", 404, "set shutdown to true"},
		{admin.Config{Shutdown: true, Expose: []string{"health"}}, "POST /shutdown", 404, "to expose"},
		{admin.Config{Shutdown: true}, "GET /shutdown", 405, "only POST"},
		{admin.Config{Shutdown: true}, "POST /shutdown?wait=maybe", 400, "wait=true"},
		{admin.Config{Shutdown: true}, "POST /shutdown/now", 404, "base path"},
	} {
		in := start(t, c.cfg)
		in.want(c.request, c.code, c.text)
		in.want("GET /health", 200, up)
	}
}
