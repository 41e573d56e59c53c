package admin_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/task"
)

func TestFleetRoutesRefuseWithTheCause(t *testing.T) {
	t.Parallel()
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(task.New(task.Config[time.Time]{Name: "tick", Source: task.Every(time.Hour), Handle: func(context.Context, task.Item[time.Time]) error { return nil }}))
	routes, err := admin.NewHandler(app, admin.Config{Token: "secret"})
	if err != nil {
		t.Fatal(err)
	}
	go app.Run(t.Context()) //nolint:errcheck // nothing in it can fail
	<-app.Started()

	const pause = "/tasks/tick/fleet/pause"
	for _, c := range []struct {
		method, path, token, body string
		status                    int
		want                      string
	}{
		{"GET", "/fleet", "wrong", "", http.StatusUnauthorized, ""},
		{"POST", pause, "wrong", "", http.StatusUnauthorized, ""},
		{"POST", "/tasks/tick/fleet/resume", "wrong", "", http.StatusUnauthorized, ""},
		{"GET", "/fleet", "secret", "", http.StatusOK, "keeps no fleet"},
		{"POST", pause, "secret", "", http.StatusNotImplemented, "keeps no fleet"},
		{"POST", pause, "secret", `{"raeson":"x"}`, http.StatusBadRequest, "reason"},
		{"POST", pause, "secret", `{"reason":"` + strings.Repeat("é", 501) + `"}`, http.StatusBadRequest, "at most 500"},
	} {
		req, answer := httptest.NewRequestWithContext(t.Context(), c.method, "/actuator"+c.path, strings.NewReader(c.body)), httptest.NewRecorder()
		req.Header.Set("Authorization", "Bearer "+c.token)
		if routes.ServeHTTP(answer, req); answer.Code != c.status || !strings.Contains(answer.Body.String(), c.want) {
			t.Errorf("%s %s %.20s: %d %s", c.method, c.path, c.body, answer.Code, answer.Body)
		}
	}
}
