package admin_test

import (
	"context"
	"errors"
	"testing"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
)

func TestTheReloadRouteIsOffUntilAskedForAndGuarded(t *testing.T) {
	t.Parallel()
	start(t, admin.Config{}).want("POST /reload", 404, "set reload to true")
	start(t, admin.Config{Expose: []string{"reload"}}).want("POST /reload", 404, "set reload to true")
	start(t, admin.Config{Reload: true, Token: "s3cret"}).want("POST /reload", 401, "token")
	on := start(t, admin.Config{Reload: true})
	on.want("POST /reload", 403, "other web sites", "Sec-Fetch-Site", "cross-site")
	on.want("GET /reload", 405, "POST")
	on.want("POST /reload", 501, "nothing to reload")
}

func TestTheReloadRouteTellsAFaultFromAnOutage(t *testing.T) {
	t.Parallel()
	app, answers := newApp(), make(chan error, 3)
	app.OnReload(func(context.Context) error { return <-answers })
	in := launch(t, app, admin.Config{Reload: true})
	waitReady(t, app)
	answers <- lastcall.ErrConfig
	in.want("POST /reload", 422, "bad configuration")
	answers <- errors.New("no database")
	in.want("POST /reload", 502, "no database")
	in.wantMetrics("lastcall_reload_failed 1")
	answers <- nil
	in.want("POST /reload", 200, `{"added":[],"restarted":[],"removed":[],"drained":[]}`)
}
