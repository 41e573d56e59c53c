package destination

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/testenv"
)

// A login is a token server, and an API that takes only its newest token.
type login struct {
	issued, calls atomic.Int64
	// revoked is the newest token that the API no longer takes.
	revoked  atomic.Int64
	lifetime int
}

func (l *login) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/token" {
		l.calls.Add(1)
		var token int64
		fmt.Sscanf(r.Header.Get("Authorization"), "Bearer hunter2-%d", &token)
		if token <= l.revoked.Load() {
			http.Error(w, "refused "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		}
		return
	}
	w.Header().Set("Content-Type", "application/json")
	id, secret, _ := r.BasicAuth()
	if id != "shop" || secret != "hunter2" || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "a b" {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":"invalid_client","error_description":"not %s"}`, cmp.Or(secret, r.FormValue("client_secret")))
		return
	}
	fmt.Fprintf(w, `{"access_token":"hunter2-%d","token_type":"bearer","expires_in":%d}`, l.issued.Add(1), l.lifetime)
}

func withLogin(t *testing.T, url, secret string) *Destination[*record] {
	return build(t, config.Task{Webhook: &config.Webhook{URL: url, OAuth2: &config.OAuth2{
		TokenURL: url + "/token?k=hunter2", ClientID: "shop", ClientSecret: secret, Scopes: config.List{"a", "b"},
	}}})
}

func TestWorkersShareOneTokenAndRenewItOnceWhenItIsRefused(t *testing.T) {
	server := &login{lifetime: 3600}
	d := withLogin(t, serve(t, server.ServeHTTP), "hunter2")
	for round := range int64(2) {
		server.revoked.Store(round)
		inParallel(16, func(int) {
			if err := d.Handle(t.Context(), item("d")); err != nil {
				t.Error(err)
			}
		})
		if got := server.issued.Load(); got != round+1 {
			t.Fatalf("%d tokens were fetched by round %d", got, round)
		}
	}

	server.revoked.Store(100)
	server.calls.Store(0)
	row := item("d")
	wantError(t, d.Handle(t.Context(), row), "401", "Bearer ***")
	if server.calls.Load() != 2 || strings.Contains(string(row.Value.answer.body), "hunter2") {
		t.Errorf("%d calls, and the reply %s", server.calls.Load(), row.Value.answer.body)
	}
}

func TestATokenIsRenewedBeforeItExpires(t *testing.T) {
	t.Parallel()
	server := &login{lifetime: 1}
	d := withLogin(t, serve(t, server.ServeHTTP), "hunter2")
	first := d.Handle(t.Context(), item("d"))
	time.Sleep(time.Second)
	if err := errors.Join(first, d.Handle(t.Context(), item("d"))); err != nil || server.issued.Load() != 2 {
		t.Errorf("%d tokens, %v", server.issued.Load(), err)
	}
}

func TestCheckTriesTheClientsCredentials(t *testing.T) {
	_, err := withLogin(t, serve(t, new(login).ServeHTTP), "hunter2-wrong").Probe(t.Context())
	if wantError(t, err, "401", "invalid_client"); !errors.Is(err, lastcall.ErrConfig) {
		t.Errorf("%v is not a config fault", err)
	}
	advice, err := withLogin(t, "http://"+testenv.FreeAddr(t), "hunter2").Probe(t.Context())
	if text := fmt.Sprint(advice); err != nil || !strings.Contains(text, "no token could be fetched") || strings.Contains(text, "hunter2") {
		t.Errorf("a token server that is away gave %s, %v", text, err)
	}
}
