package destination

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/task"
)

// Both secrets hold hunter2, which wantError looks for.
const (
	oldSecret = "whsec_hunter2/old0hunter2AAA=="
	newSecret = "hunter2new00hunter2A"
)

var loopback = config.List{"127.0.0.1"}

func fromRows() *config.Webhook {
	return &config.Webhook{URLFrom: "url", SecretFrom: "secret", Allow: loopback}
}

func TestARowChoosesItsURLAndEachOfItsSecretsSigns(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, _, _ := r.BasicAuth()
		for _, secret := range []string{oldSecret, newSecret} {
			verifier, _ := standardwebhooks.NewWebhook(secret)
			if err := verifier.Verify(body, r.Header); err != nil {
				t.Error(err)
			}
		}
		if got := fmt.Sprintf("%s %s %s", user, r.RequestURI, body); got != `me /in/%7Bn%7D?a=b {"n":"1"}` {
			t.Errorf("got %s", got)
		}
	})
	row := item("d", "n", "1", "url", strings.Replace(url, "//", "//me:pw@", 1)+"/in/{n}?a=b", "secret", oldSecret+"  "+newSecret)
	if err := build(t, config.Task{Webhook: fromRows()}).Handle(t.Context(), row); err != nil || row.Value.answer.status != 200 {
		t.Errorf("got %d, %v", row.Value.answer.status, err)
	}
}

func TestARowCannotReachWhatAllowDoesNotCover(t *testing.T) {
	var calls atomic.Int64
	url := serve(t, func(http.ResponseWriter, *http.Request) { calls.Add(1) })
	d := build(t, config.Task{Webhook: &config.Webhook{URLFrom: "url", Allow: config.List{"10.1.0.0/16"}}})
	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
		got := settle(t, d, item("d", "url", strings.Replace(url, "127.0.0.1", host, 1)+"/hunter2"))["d"]
		if wantError(t, got.Err, "allow does not cover"); got.Outcome != task.Dead {
			t.Errorf("%s gave %+v", host, got)
		}
	}

	redirecting := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, url, http.StatusTemporaryRedirect) })
	err := build(t, config.Task{Webhook: fromRows()}).Handle(t.Context(), item("d", "url", redirecting, "secret", newSecret))
	if wantError(t, err, "redirects are not followed"); calls.Load() != 0 {
		t.Errorf("the receiver got %d calls", calls.Load())
	}
}

func TestARowsURLAndSecretAreNeverShown(t *testing.T) {
	const path = "/hunter2/x?k=hunter2%2Bz"
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("How") == "garbled" {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "%s\r\n\r\n", r.RequestURI)
			conn.Close()
			return
		}
		status, _ := strconv.Atoi(r.Header.Get("How"))
		w.WriteHeader(status)
		fmt.Fprint(w, "seen ", r.Host, r.RequestURI, " ", r.URL.Query().Get("k"), " ", oldSecret, " ", strings.ReplaceAll(oldSecret, "/", `\/`))
	})
	hook := fromRows()
	hook.Headers = map[string]string{"How": "{how}"}
	d := build(t, config.Task{Webhook: hook})
	for _, tc := range []struct{ url, secret, how, want string }{
		{url + path, oldSecret, "200", ""},
		{url + path, oldSecret, "500", "answered 500 Internal Server Error: seen ***"},
		{url + path, oldSecret, "garbled", "malformed"},
		{"http://" + testenv.FreeAddr(t) + path, oldSecret, "", "refused"},
		{"", oldSecret, "", "url is NULL or empty"},
		{"file:///hunter2", oldSecret, "", "the URL in url must begin with http"},
		{"http://hunter2:port/", oldSecret, "", "malformed host or port"},
		{url + "/hunter2%", oldSecret, "", "starts no escape"},
		{url + "/hunter2\xff", oldSecret, "", "url is not UTF-8"},
		{url + path, "hunter2!", "", "the signing secret in secret must be base64"},
		{url + path, "", "", "no request goes unsigned"},
	} {
		row := item("d", "url", tc.url, "secret", tc.secret, "how", tc.how)
		err := d.Handle(t.Context(), row)
		if tc.want != "" {
			wantError(t, err, tc.want)
		}
		rendered, renderErr := d.Render(row)
		if shown := fmt.Sprint(err, rendered, renderErr, string(row.Value.answer.body)); strings.Contains(shown, "hunter2") || strings.Contains(shown, "127.0.0.1") {
			t.Errorf("%q shows: %s", tc.url, shown)
		}
	}
	wantError(t, d.Check(Shape{Names: []string{"url", "how"}, Key: []string{"url"}}), "url is part of the table's key", `webhook.secret_from: "secret" is not one`)
}

func TestASecretThatTheReplysLimitCutsIsStillStruck(t *testing.T) {
	if got := (secrets{newSecret}).strike([]byte("key "+newSecret[:12]), true); string(got) != "key ***" {
		t.Errorf("got %s", got)
	}
}

func TestAMessageGivesItsURLAndLosesIt(t *testing.T) {
	d, err := New(Config{Keys: config.Task{Webhook: &config.Webhook{URLFrom: "data.to"}}}, Messages)
	if err != nil {
		t.Fatal(err)
	}
	got, err := d.Render(task.Item[jetstream.Message]{Value: jetstream.Message{Data: []byte(`{"z": 1.50, "to": "https://a.example/hunter2", "a": [1]}`)}})
	if !strings.HasSuffix(got, `{"z":1.50,"a":[1]}`) || strings.Contains(got, "a.example") {
		t.Errorf("got %v:\n%s", err, got)
	}
}

func TestARequestHoldsOnlyRowsWithTheSameURLAndSecrets(t *testing.T) {
	var mu sync.Mutex
	var calls []string
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var rows []struct{ ID string }
		_ = json.NewDecoder(r.Body).Decode(&rows)
		mu.Lock()
		defer mu.Unlock()
		calls = append(calls, fmt.Sprint(r.URL.Path, rows))
		switch {
		case r.URL.Path == "/down":
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.Contains(fmt.Sprint(rows), "bad"):
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	})
	row := func(id, path, secret string) task.Item[*record] { return item(id, "url", url+path, "secret", secret) }
	err := build(t, config.Task{Batch: 10, Webhook: fromRows()}).HandleBatch(t.Context(), []task.Item[*record]{
		row("a", "/one", oldSecret), row("b", "/two", oldSecret), row("c", "/one", oldSecret), row("d", "/one", newSecret),
		row("bad", "/two", oldSecret), row("e", "/down", oldSecret), row("f", "/down", oldSecret),
	})
	failed, _ := errors.AsType[task.BatchError](err)
	if got := slices.Sorted(maps.Keys(failed)); !slices.Equal(got, []int{4, 5, 6}) {
		t.Errorf("the rows %v failed: %v", got, err)
	}
	mu.Lock()
	defer mu.Unlock()
	slices.Sort(calls)
	if want := []string{"/down[{e} {f}]", "/one[{a} {c}]", "/one[{d}]", "/two[{bad}]", "/two[{b} {bad}]", "/two[{b}]"}; !slices.Equal(calls, want) {
		t.Errorf("got  %q\nwant %q", calls, want)
	}
}

func TestCheckHidesACredentialInTheHeaderAndTheBody(t *testing.T) {
	d := build(t, config.Task{
		Select: config.Map[string]{{Name: "v", Value: "(SELECT v FROM accounts)"}},
		Webhook: &config.Webhook{
			URL:     "http://a.example/?t={api_key}",
			Headers: map[string]string{"Authorization": "Bearer {a}", "X-Account": "{v}", "X-Author": "{author}"},
		},
	})
	got, err := d.Render(item("d", "a", "hunter2", "v", "hunter2", "api_key", "hunter2", "author", "Ann"))
	if strings.Contains(got, "hunter2") || !strings.Contains(got, "X-Author: Ann") || !strings.Contains(got, `"a":"***","api_key":"***","author":"Ann"`) {
		t.Errorf("got %v:\n%s", err, got)
	}
	if advice, _ := d.Probe(t.Context()); len(advice) != 3 || !strings.Contains(advice[0], "the body carries it") {
		t.Errorf("the advice is %q", advice)
	}
}

func FuzzARowsURLIsReadOrRefusedWithoutBeingQuoted(f *testing.F) {
	for _, seed := range []string{"", "http://", "HTTP://u:p@[::1]:8/a b?c=%41#d", "https://a\n/%", "http://a:99999", "http://{a}/"} {
		f.Add(seed)
	}
	from := endpoints{urlFrom: "url"}
	f.Fuzz(func(t *testing.T, raw string) {
		to, err := from.of(constant(raw + "hunter2"))
		if err != nil {
			wantError(t, err, "url")
			return
		}
		if u, err := to.address.url(nil); err == nil && (u.Scheme != "http" && u.Scheme != "https" || u.User != nil) {
			t.Errorf("%q gave %v", raw, u)
		}
	})
}
