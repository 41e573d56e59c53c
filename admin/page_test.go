package admin_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/admin"
)

func TestThePagesFilesNeedNoTokenAndAreAllThatIsServed(t *testing.T) {
	t.Parallel()
	in := start(t, admin.Config{Token: "t"})
	document := in.want("GET /", 401, `src="page/main.js"`)
	if policy := document.header.Get("Content-Security-Policy"); !strings.Contains(policy, "script-src 'self';") {
		t.Errorf("the policy is %q", policy)
	}
	if kind := in.want("GET /page/main.js", 200, "import").header.Get("Content-Type"); !strings.HasPrefix(kind, "text/javascript") {
		t.Errorf("a script is sent as %q", kind)
	}
	for _, name := range []string{"", "index.html", "views", "missing.js", "..%2Fpage.go"} {
		in.want("GET /page/"+name, 404, "no such route")
	}
	start(t, admin.Config{}).want("GET /page/main.js", 403, "other web sites", "Sec-Fetch-Site", "cross-site")
}

func TestTheRootLeadsToThePageButKeepsAChosenPathFromStrangers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		cfg               admin.Config
		path, token, want string
	}{
		{admin.Config{}, "/", "", "./actuator/"},
		{admin.Config{BasePath: "/a/b"}, "/", "t", "./a/b/"},
		{admin.Config{BasePath: "/a/b"}, "/", "", ""},
		{admin.Config{BasePath: "/a/b"}, "/a/b", "", "./b/"},
		{admin.Config{Expose: []string{"health"}}, "/", "t", ""},
	} {
		c.cfg.Token = "t"
		h, err := admin.NewHandler(newApp(), c.cfg)
		if err != nil {
			t.Fatal(err)
		}
		request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+c.token)
		h.ServeHTTP(answer, request)
		if got := answer.Header().Get("Location"); got != c.want || (answer.Code == http.StatusNotFound) != (c.want == "") {
			t.Errorf("%+v: %d to %q", c, answer.Code, got)
		}
	}
}
