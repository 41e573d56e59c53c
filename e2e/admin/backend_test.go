package admin_test

import (
	"io"
	"net/http"
	"os"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/httpdrain"
)

// backend is the program behind the balancer. It answers with its own name.
func backend() {
	name, api, management := os.Args[1], os.Args[2], os.Args[3]
	lameDuck, err := time.ParseDuration(os.Args[4])
	if err != nil {
		panic(err)
	}
	answer := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		time.Sleep(10 * time.Millisecond)
		_, _ = io.WriteString(w, name)
	})
	app := lastcall.New(lastcall.Config{LameDuck: lameDuck})
	app.Add(httpdrain.New(httpdrain.Config{Name: "api", Server: &http.Server{Addr: api, Handler: answer}}))
	app.Add(admin.New(app, admin.Config{Listen: management}))
	host.Main(app)
}
