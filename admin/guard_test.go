package admin_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/admin"
)

// routes are all the routes, by the group that exposes them. Shutdown is last.
var routes = []struct {
	group, request string
	open           bool
}{
	{"health", "GET /health", true},
	{"health", "GET /health/readiness", true},
	{"health", "GET /health/liveness", true},
	{"prometheus", "GET /prometheus", true},
	{"status", "GET /", false},
	{"status", "GET /status", false},
	{"status", "GET /tasks/push/dead", false},
	{"status", "GET /tasks/push/rows", false},
	{"status", "GET /tasks/push/rows/private-key", false},
	{"status", "GET /tasks/push/row?key=private-key", false},
	{"status", "GET /tasks/push/errors", false},
	{"tasks", "POST /tasks/push/wake", false},
	{"tasks", "POST /tasks/push/pause", false},
	{"tasks", "POST /tasks/push/resume", false},
	{"tasks", "POST /tasks/push/dead/retry", false},
	{"shutdown", "POST /shutdown", false},
}

// everywhere is a loopback listener that claims to be on every interface.
type everywhere struct{ net.Listener }

func (l everywhere) Addr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4zero, Port: l.Listener.Addr().(*net.TCPAddr).Port}
}

func TestGuard(t *testing.T) {
	t.Parallel()
	const token = "s3cret-t0ken"
	for name, c := range map[string]struct {
		token   string
		public  bool
		headers []string
		code    int
	}{
		"loopback":               {code: 200},
		"localhost by name":      {headers: []string{"Host", "LOCALHOST:9999"}, code: 200},
		"IPv6 loopback by name":  {headers: []string{"Host", "[::1]:7080"}, code: 200},
		"the page itself":        {headers: []string{"Sec-Fetch-Site", "same-origin"}, code: 200},
		"public listener":        {public: true, code: 403},
		"foreign host":           {headers: []string{"Host", "shop.example"}, code: 403},
		"lookalike host":         {headers: []string{"Host", "127.0.0.1.shop.example"}, code: 403},
		"another site":           {headers: []string{"Sec-Fetch-Site", "cross-site"}, code: 403},
		"another local port":     {headers: []string{"Sec-Fetch-Site", "same-site"}, code: 403},
		"an older browser":       {headers: []string{"Origin", "http://shop.example"}, code: 403},
		"a sandboxed frame":      {headers: []string{"Origin", "null"}, code: 403},
		"through a proxy":        {headers: []string{"X-Forwarded-For", "192.0.2.1"}, code: 403},
		"token missing":          {token: token, code: 401},
		"token wrong":            {token: token, headers: []string{"Authorization", "Bearer " + token[1:]}, code: 401},
		"token empty":            {token: token, headers: []string{"Authorization", "Bearer "}, code: 401},
		"token in other scheme":  {token: token, headers: []string{"Authorization", "Basic " + token}, code: 401},
		"token from everywhere":  {token: token, public: true, headers: []string{"Authorization", "bearer " + token, "Host", "shop.example"}, code: 200},
		"token that none needed": {public: true, headers: []string{"Authorization", "Bearer "}, code: 403},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := admin.Config{Token: c.token, Shutdown: true, Listener: listen(t, "127.0.0.1:0")}
			if c.public {
				cfg.Listener = everywhere{cfg.Listener}
			}
			source := &shelf{dead: []string{"private-key"}}
			in := start(t, cfg, source.task("push"))
			for _, route := range routes {
				code := c.code
				if route.open {
					code = 200
				}
				got := in.want(route.request, code, "", c.headers...)
				if strings.Contains(got.body, token) || code != 200 && strings.Contains(got.body, "private-key") {
					t.Errorf("%s gives away too much: %s", route.request, got.body)
				}
				if code == 401 && !strings.HasPrefix(got.header.Get("WWW-Authenticate"), "Bearer") {
					t.Errorf("%s does not say which scheme it wants", route.request)
				}
			}
			left, _ := source.Dead(t.Context(), 1)
			if refused := c.code != 200; in.app.Status().Ready != refused || (len(left) == 1) != refused {
				t.Errorf("refused = %v, but ready = %v and the dead items are %v", refused, in.app.Status().Ready, left)
			}
		})
	}
}

func TestALinkOpensThePageButAFormCannotPost(t *testing.T) {
	t.Parallel()
	in := start(t, admin.Config{Shutdown: true})
	navigation := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}
	in.want("GET ", 200, "<title>lastcall", navigation...)
	in.want("POST /shutdown", 403, "other web sites", navigation...)
}

func TestExposeNarrowsTheRoutes(t *testing.T) {
	t.Parallel()
	for _, group := range []string{"health", "prometheus", "status", "tasks", "shutdown"} {
		in := start(t, admin.Config{Shutdown: true, Expose: []string{group}, BasePath: "/"}, (&shelf{dead: []string{"private-key"}}).task("push"))
		for _, route := range routes {
			if route.group == group {
				in.want(route.request, 200, "")
			} else {
				in.want(route.request, 404, route.group)
			}
		}
	}
}

func TestHandlerInAPublicServerNeedsAToken(t *testing.T) {
	t.Parallel()
	h, err := admin.NewHandler(newApp(), admin.Config{})
	if err != nil {
		t.Fatal(err)
	}
	for addr, want := range map[string]int{"": 200, "localhost:8080": 200, ":8080": 403} {
		server := httptest.NewUnstartedServer(h)
		server.Config.Addr = addr
		server.Start()
		if got := send(t, server.URL, "GET /actuator/status", ""); got.code != want {
			t.Errorf("in a server at %q: %d, want %d", addr, got.code, want)
		}
		server.Close()
	}
	unknown := httptest.NewRecorder()
	h.ServeHTTP(unknown, httptest.NewRequest(http.MethodGet, "http://localhost/actuator/status", nil))
	if unknown.Code != 403 {
		t.Errorf("on a connection of unknown origin: %d, want 403", unknown.Code)
	}
}
