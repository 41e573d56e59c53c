package destination

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/task"
)

// A record stands in for a table's row, and keeps the reply that it gets.
type record struct {
	fields map[string]string
	answer reply
}

var recordFormat = Format[*record]{
	fill: func(d *delivery, r *record) (err error) {
		d.contentType = jsonType
		d.body, err = json.Marshal(r.fields)
		return err
	},
	values: func(r *record) values {
		return func(name string) ([]byte, error) {
			if value, ok := r.fields[name]; ok {
				return []byte(value), nil
			}
			return nil, errors.New("no such value")
		}
	},
	unknown: unknownColumn,
	answered: func(item task.Item[*record], status int, body []byte) {
		item.Value.answer = reply{status: status, body: body}
	},
}

func item(id string, namesAndValues ...string) task.Item[*record] {
	r := &record{fields: map[string]string{}}
	for i := 0; i < len(namesAndValues); i += 2 {
		r.fields[namesAndValues[i]] = namesAndValues[i+1]
	}
	return task.Item[*record]{ID: id, Key: id, Attempt: 1, Value: r}
}

func build(t testing.TB, keys config.Task) *Destination[*record] {
	t.Helper()
	d, err := New(Config{Task: "mail", Keys: keys}, recordFormat)
	if err == nil {
		err = d.Open(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close(context.Background()) })
	return d
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
	if err != nil && strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error holds a secret: %v", err)
	}
}

func TestConfigFaultsNameTheKeyAndTheFix(t *testing.T) {
	hook := func(w config.Webhook) config.Task { return config.Task{Webhook: &w} }
	for _, tc := range []struct {
		cfg  config.Task
		want []string
	}{
		{hook(config.Webhook{URL: "a.example/hunter2"}), []string{"webhook.url: must begin with http"}},
		{hook(config.Webhook{URL: "https://{tenant}.example/hunter2"}), []string{"never in the host"}},
		{hook(config.Webhook{URL: "https://a.example{path}"}), []string{"never in the host"}},
		{hook(config.Webhook{URL: "https://me:hunter2/x@a.example"}), []string{"percent-encode"}},
		{hook(config.Webhook{URL: "https://a.example/{id"}), []string{"{{"}},
		{hook(config.Webhook{URL: "https://a.example/100%"}), []string{"%25"}},
		{
			hook(config.Webhook{
				URL: "http://a.example", Method: "SEND", Secret: "hunter2!", Dead: []int{200},
				Headers: map[string]string{"X:": "1", "A": "hunter2\nB: c", "Host": "{h}"},
			}),
			[]string{"webhook.method", "webhook.secret", "webhook.dead", "webhook.headers.X:", "webhook.headers.A", "webhook.headers.Host"},
		},
		{config.Task{Batch: 100, Webhook: &config.Webhook{URL: "http://a.example/{id}"}}, []string{"cannot be used with batch"}},
		{config.Task{Command: config.Argv{"no-such-program", "hunter2"}}, []string{"command:", "not in PATH"}},
		{config.Task{Publish: &config.Publish{URL: "nats://me:hunter2/@nats", Subject: "a..*"}}, []string{"publish.url", "publish.subject"}},
		{config.Task{Publish: &config.Publish{URL: "me:hunter2@nats"}}, []string{"publish.url: must begin with one of nats://"}},
		{
			hook(config.Webhook{URLFrom: "url", Allow: config.List{"intranet"}, OK: []int{410, 99}, Dead: []int{410}, Expect: config.Map[config.JSON]{{Name: "ok", Value: "true"}}}),
			[]string{"webhook.allow", "410 is in dead too", "99 is not", "webhook.expect.ok: is not a JSON pointer"},
		},
		{
			hook(config.Webhook{URL: "http://a.example", OAuth2: &config.OAuth2{TokenURL: "hunter2"}, Headers: map[string]string{"authorization": "x"}, TLS: config.TLS{CA: "absent.pem", Cert: "destination.go"}}),
			[]string{"webhook.oauth2.token_url", "is set by oauth2", "webhook.tls.ca", "webhook.tls.key: missing"},
		},
		{config.Task{Body: "url", Webhook: &config.Webhook{URLFrom: "url", SecretFrom: "s", Headers: map[string]string{"A": "{s}"}}}, []string{"body: url is", "webhook.headers.A: s is"}},
		{config.Task{Batch: 100, Webhook: &config.Webhook{URL: "http://a.example", Encoding: "form"}}, []string{"webhook.encoding"}},
	} {
		_, err := New(Config{Keys: tc.cfg}, recordFormat)
		wantError(t, err, tc.want...)
		if !errors.Is(err, lastcall.ErrConfig) {
			t.Errorf("%v is not a config fault", err)
		}
	}
}

func TestCheckRefusesNamesThatAreNotDelivered(t *testing.T) {
	d := build(t, config.Task{Body: "paylod", Webhook: &config.Webhook{URL: "http://a.example/{id}?u={usr}", Headers: map[string]string{"K": "{kind}"}}})
	wantError(t, d.Check(Shape{Names: []string{"id", "user", "payload"}}), "webhook.url", "usr", "webhook.headers.K", "body", "payload")
	if err := d.Check(Shape{Names: []string{"id", "usr", "paylod", "kind"}}); err != nil {
		t.Error(err)
	}
}

func TestRenderShowsTheRequestAndNoSecret(t *testing.T) {
	d := build(t, config.Task{Webhook: &config.Webhook{
		URL:     "https://me:hunter2@a.example/notification-deliveries/T0hunter2hunter2hunter2/{id}?key=hunter2&to={id}",
		Headers: map[string]string{"X-Token": "hunter2", "x-kind": "{kind}"},
		Secret:  "hunter2hunter2AA",
	}})
	got, err := d.Render(item("d1", "id", "7", "kind", "a\x1b[2J\u009b"))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"POST https://a.example/notification-deliveries/***/7?key=***&to=7\n", "Authorization: ***\n", "X-Token: ***\n",
		"Idempotency-Key: d1\n", "X-Kind: a%1B[2J%C2%9B\n", "Webhook-Signature: v1,***\n", `"id":"7"`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
	if strings.Contains(got, "hunter2") || strings.ContainsAny(got, "\x1b\u009b") {
		t.Errorf("not safe to print: %q", got)
	}
}
