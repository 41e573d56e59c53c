package destination

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/egress"
	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/tlsfiles"
	"github.com/lastcall/lastcall/task"
)

// webhook sends each delivery as an HTTP request. Its parts are in the files named webhook_*.go.
type webhook struct {
	endpoints endpoints
	requests  requests
	transport *transport
	// tokens is nil without oauth2.
	tokens   *tokens
	verdicts verdicts

	// secrets are the config's, to strike from replies that repeat the request.
	secrets    secrets
	replyLimit int
	// advice is what the config alone shows to be unwise.
	advice []string
}

func newWebhook(b *builder) sender {
	cfg := b.Keys.Webhook
	w := &webhook{endpoints: newEndpoints(b), requests: newRequests(b), verdicts: newVerdicts(b), replyLimit: maxReply}
	w.endpoints.credentials = namesOf(b.uses.credentials)
	w.secrets = slices.Concat(w.endpoints.fixed.address.secrets, w.requests.secrets)
	if b.Keys.Partial || len(cfg.Expect) > 0 {
		w.replyLimit = maxJSONReply
	}

	files, timeout := b.tlsFiles("webhook.tls", cfg.TLS), remoteTimeout(b.Keys)
	w.transport = &transport{files: files, trust: (*tlsfiles.Settings).Config, timeout: timeout}
	if cfg.URLFrom != "" {
		var err error
		w.transport.guard, err = egress.New(cfg.Allow)
		b.faults.Check("webhook.allow", err)
	}
	if cfg.OAuth2 != nil {
		// A public token server often stands beside an API with a private CA.
		w.tokens = newTokens(b, &transport{files: files, trust: (*tlsfiles.Settings).ConfigWithSystemRoots, timeout: timeout})
	}
	w.advice = webhookAdvice(b, w.requests.method)
	return w
}

func webhookAdvice(b *builder, method string) (advice []string) {
	if method != http.MethodGet {
		advice = b.credentialsInBody()
	}
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		if b.Keys.Webhook.URLFrom != "" && os.Getenv(name) != "" {
			return append(advice, name+" is not used for the URLs that rows give, since a proxy could reach addresses that allow does not cover: "+
				"this machine must be able to reach them itself")
		}
	}
	return advice
}

// Open does not ask for a token, because a token server that is down is an outage to wait out.
func (*webhook) Open(context.Context) error { return nil }

func (w *webhook) Probe(ctx context.Context) ([]string, error) {
	if w.tokens == nil {
		return w.advice, nil
	}
	switch _, err := w.tokens.get(ctx); {
	case refusesClient(err):
		return nil, fault.New("oauth2", "%v; check client_id, client_secret and scopes", err)
	case err != nil:
		return append([]string{fmt.Sprintf("no token could be fetched, and no row is delivered without one: %v", err)}, w.advice...), nil
	}
	return w.advice, nil
}

func (w *webhook) Close(context.Context) error {
	w.transport.closeIdle()
	if w.tokens != nil {
		w.tokens.transport.closeIdle()
	}
	return nil
}

func (w *webhook) Send(ctx context.Context, d *delivery) (reply, error) {
	to, err := w.endpoints.of(d.values)
	if err != nil {
		return reply{}, task.Permanent(err)
	}
	if w.tokens == nil {
		return w.call(ctx, d, to, "")
	}
	for renewed := false; ; renewed = true {
		token, err := w.tokens.get(ctx)
		if err != nil {
			return reply{}, task.Unavailable(err)
		}
		answer, err := w.call(ctx, d, to, token)
		if answer.status != http.StatusUnauthorized || renewed {
			return answer, err
		}
		w.tokens.forget(token)
	}
}

// call makes one request, with a bearer token unless that is empty.
func (w *webhook) call(ctx context.Context, d *delivery, to endpoint, token string) (reply, error) {
	req, _, err := w.requests.build(d, to)
	if err != nil {
		return reply{}, task.Permanent(err)
	}
	if token != "" {
		req.Header["Authorization"] = []string{"Bearer " + token}
		to.private = slices.Concat(to.private, secrets{token})
	}
	resp, err := w.transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return reply{}, w.noReply(to, err)
	}
	answer := readReply(resp, w.replyLimit)
	answer.secrets, answer.private = w.secrets, to.private
	return answer, w.verdicts.judge(to.name, answer, resp.Header)
}

// noReply returns the handler's error for a request that got no reply.
func (w *webhook) noReply(to endpoint, cause error) error {
	if refused, ok := errors.AsType[*egress.RefusedError](cause); ok {
		return task.Permanent(fmt.Errorf("%s was not called: %w", to.name, refused))
	}
	err := fmt.Errorf("%s: %w", to.name, slices.Concat(w.secrets, to.private).redact(cause))
	if _, unavailable := errors.AsType[*unavailableError](cause); unavailable {
		return task.Unavailable(err)
	}
	return err
}

func (w *webhook) Render(d *delivery) (string, error) {
	to, err := w.endpoints.of(d.values)
	if err != nil {
		return "", err
	}
	to.address = to.address.masked()
	req, body, err := w.requests.masked().build(d, to)
	if err != nil {
		return "", err
	}

	target := strings.ReplaceAll(req.URL.String(), url.PathEscape(hidden), hidden)
	if guard := w.transport.guard; guard != nil {
		target = fmt.Sprintf("%s (the URL in %s)", hidden, w.endpoints.urlFrom)
		// A name is tested only when it is dialled.
		if addr, err := netip.ParseAddr(req.URL.Hostname()); err == nil && guard.Check(addr) != nil {
			return "", guard.Check(addr)
		}
	}
	if to.address.login != "" || w.tokens != nil {
		req.Header.Set("Authorization", hidden)
	}
	if len(to.signers) > 0 {
		req.Header.Set("Webhook-Signature", "v1,"+hidden) // A real one could be replayed.
	}
	lines := []string{req.Method + " " + target}
	for _, name := range slices.Sorted(maps.Keys(req.Header)) {
		for _, value := range req.Header[name] {
			lines = append(lines, name+": "+value)
		}
	}
	return withBody(strings.Join(lines, "\n"), body), nil
}
