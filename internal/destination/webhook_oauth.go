package destination

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"
)

// tokens keeps the one OAuth 2 token that all of a task's workers use.
type tokens struct {
	client    *clientcredentials.Config
	transport *transport
	// server names the token server in errors.
	server  string
	secrets secrets

	fetching singleflight.Group

	mu    sync.Mutex // It guards all below.
	token string
	// renewAt is zero for a token that is used until it is refused.
	renewAt time.Time
}

func newTokens(b *builder, over *transport) *tokens {
	cfg := b.Keys.Webhook.OAuth2
	server, err := parseAddress(cfg.TokenURL, func(text string, _ place) template { return literal(text) })
	b.faults.Check("webhook.oauth2.token_url", err)
	login := base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(cfg.ClientID) + ":" + url.QueryEscape(cfg.ClientSecret)))
	return &tokens{
		client:    &clientcredentials.Config{TokenURL: strings.TrimSpace(cfg.TokenURL), ClientID: cfg.ClientID, ClientSecret: cfg.ClientSecret, Scopes: cfg.Scopes},
		transport: over,
		server:    "the token server " + server.origin.Host,
		secrets:   append(server.secrets, cfg.ClientSecret, login),
	}
}

// get returns a token. Callers that come while one is being fetched share that fetch, and its error.
func (t *tokens) get(ctx context.Context) (string, error) {
	if token := t.cached(); token != "" {
		return token, nil
	}
	fetched := t.fetching.DoChan("", func() (any, error) {
		if token := t.cached(); token != "" {
			return token, nil
		}
		// The fetch serves other callers too, so it has a time limit of its own.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.transport.timeout)
		defer cancel()
		return t.fetch(ctx)
	})
	select {
	case result := <-fetched:
		return result.Val.(string), result.Err
	case <-ctx.Done():
		return "", fmt.Errorf("waiting for %s: %w", t.server, context.Cause(ctx))
	}
}

func (t *tokens) cached() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.renewAt.IsZero() && time.Now().After(t.renewAt) {
		return ""
	}
	return t.token
}

// forget drops a token that was refused, unless another worker has replaced it already.
func (t *tokens) forget(refused string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.token == refused {
		t.token = ""
	}
}

func (t *tokens) fetch(ctx context.Context) (string, error) {
	// A redirect could hand the client's secret to another host.
	client := &http.Client{Transport: t.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	got, err := t.client.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err != nil {
		return "", t.explain(err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.token, t.renewAt = got.AccessToken, got.Expiry
	if !got.Expiry.IsZero() {
		// Renewing a little early keeps a token from expiring on its way.
		t.renewAt = got.Expiry.Add(-min(time.Until(got.Expiry)/10, time.Minute))
	}
	return t.token, nil
}

// explain rewords the library's error, which may hold the URL or the whole reply.
func (t *tokens) explain(err error) error {
	text := fmt.Sprintf("%s: %v", t.server, err)
	if e, ok := errors.AsType[*url.Error](err); ok {
		text = fmt.Sprintf("%s: %v", t.server, e.Err)
	}
	if e, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		reason := reply{body: []byte(e.ErrorCode + " " + e.ErrorDescription), secrets: t.secrets}
		text = answered(t.server, e.Response.StatusCode) + quoted(reason)
	}
	return t.secrets.redact(&rewordedError{text, err})
}

// refusesClient reports whether err is the token server's refusal of the client's id, secret or scopes.
func refusesClient(err error) bool {
	e, ok := errors.AsType[*oauth2.RetrieveError](err)
	return ok && slices.Contains([]int{http.StatusBadRequest, http.StatusUnauthorized}, e.Response.StatusCode)
}
