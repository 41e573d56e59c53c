package destination

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

// A record stands in for a table's row, and keeps the reply that it gets.
type record struct {
	fields map[string]string
	answer reply
}

var recordFormat = format[*record]{
	fill: func(d *delivery, r *record) (err error) {
		d.contentType = jsonType
		d.body, err = json.Marshal(r.fields)
		return err
	},
	values: func(r *record) values {
		return func(name string) ([]byte, error) { return []byte(r.fields[name]), nil }
	},
	unknown:  unknownColumn,
	answered: func(item task.Item[*record], answer reply) { item.Value.answer = answer },
}

func item(id string, namesAndValues ...string) task.Item[*record] {
	r := &record{fields: map[string]string{}}
	for i := 0; i < len(namesAndValues); i += 2 {
		r.fields[namesAndValues[i]] = namesAndValues[i+1]
	}
	return task.Item[*record]{ID: id, Key: id, Attempt: 1, Value: r}
}

func build(t testing.TB, cfg Config) *Destination[*record] {
	t.Helper()
	d, err := newDestination(cfg, recordFormat)
	if err == nil {
		err = d.Open(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() })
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
	hook := func(w Webhook) Config { return Config{Webhook: &w} }
	for _, tc := range []struct {
		cfg  Config
		want []string
	}{
		{hook(Webhook{URL: "a.example/hunter2"}), []string{"webhook.url: must begin with http"}},
		{hook(Webhook{URL: "https://{tenant}.example/hunter2"}), []string{"never in the host"}},
		{hook(Webhook{URL: "https://a.example{path}"}), []string{"never in the host"}},
		{hook(Webhook{URL: "https://me:hunter2/x@a.example"}), []string{"percent-encode"}},
		{hook(Webhook{URL: "https://a.example/{id"}), []string{"{{"}},
		{hook(Webhook{URL: "https://a.example/100%"}), []string{"%25"}},
		{
			hook(Webhook{
				URL: "http://a.example", Method: "SEND", Secret: "hunter2!", Dead: []int{200},
				Headers: map[string]string{"X:": "1", "A": "hunter2\nB: c", "Host": "{h}"},
			}),
			[]string{"webhook.method", "webhook.secret", "webhook.dead", "webhook.headers.X:", "webhook.headers.A", "webhook.headers.Host"},
		},
		{Config{Batch: true, Webhook: &Webhook{URL: "http://a.example/{id}"}}, []string{"cannot be used with batch"}},
		{Config{Command: &Command{Argv: []string{"no-such-program", "hunter2"}}}, []string{"command:", "not in PATH"}},
		{Config{Publish: &Publish{URL: "me:hunter2@nats", Subject: "a..*"}}, []string{"publish.url", "publish.subject"}},
	} {
		_, err := newDestination(tc.cfg, recordFormat)
		wantError(t, err, tc.want...)
		if !errors.Is(err, lastcall.ErrConfig) {
			t.Errorf("%v is not a config fault", err)
		}
	}
}

func TestCheckRefusesNamesThatAreNotDelivered(t *testing.T) {
	d := build(t, Config{Body: "paylod", Webhook: &Webhook{URL: "http://a.example/{id}?u={usr}", Headers: map[string]string{"K": "{kind}"}}})
	wantError(t, d.Check([]string{"id", "user", "payload"}), "webhook.url", "usr", "webhook.headers.K", "body", "payload")
	if err := d.Check([]string{"id", "usr", "paylod", "kind"}); err != nil {
		t.Error(err)
	}
}

func TestRenderShowsTheRequestAndNoSecret(t *testing.T) {
	d := build(t, Config{Webhook: &Webhook{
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
