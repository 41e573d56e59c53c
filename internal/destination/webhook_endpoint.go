package destination

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// An address is a webhook's URL, taken apart.
type address struct {
	// origin is the scheme, the host and the port.
	origin      url.URL
	path, query template
	// login is the URL's user and password as basic authentication has them, or "".
	login string
	// secrets are the parts that may grant access.
	secrets secrets
}

var (
	// urlPattern matches the origin, the path and the query. A fragment is never sent.
	urlPattern = regexp.MustCompile(`^((?i:https?)://[^/?#]*)([^?#]*)(?:\?([^#]*))?`)
	// A long path segment, as in a Slack URL, and a value in the query are taken for secrets.
	longSegment = regexp.MustCompile(`[^/]{20,}`)
	queryValue  = regexp.MustCompile(`=[^&]+`)
)

// parseAddress reads a URL, with parse for its path and its query. Its errors complete a
// sentence about the URL, and never quote it, since any part may be a secret.
func parseAddress(raw string, parse func(string, place) template) (address, error) {
	m := urlPattern.FindStringSubmatch(strings.TrimSpace(raw))
	if m == nil {
		return address{}, errors.New("must begin with http:// or https://")
	}
	if strings.Contains(m[1], "{") {
		return address{}, errors.New("may hold a placeholder in the path or the query, never in the host: to let a row choose where it is sent, use url_from")
	}
	origin, err := url.Parse(m[1])
	if err != nil || origin.Hostname() == "" || !isPort(cmp.Or(origin.Port(), "80")) {
		return address{}, errors.New("has a malformed host or port: write http://HOST:PORT/PATH, and percent-encode any password")
	}

	var a address
	if user := origin.User; user != nil {
		password, _ := user.Password()
		a.login = base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		a.secrets = secrets{user.Username() + ":" + password, password, a.login}
		origin.User = nil
	}
	a.origin = *origin

	// As a browser would, escape what people type but a URL cannot hold.
	tidy := func(s string) string { return percentEncode(s, " \"<>\\^`{|}") }
	a.path = parse(m[2], inPath).mapLiterals(tidy)
	a.query = parse(m[3], inQuery).mapLiterals(tidy)
	if _, err := url.PathUnescape(a.path.fill("x") + a.query.fill("x")); err != nil {
		return address{}, errors.New("holds a % that starts no escape: write it as %25")
	}
	a.secrets = append(a.secrets, longSegment.FindAllString(a.path.fill("/"), -1)...)
	for _, pair := range queryValue.FindAllString(a.query.fill("&"), -1) {
		a.secrets = append(a.secrets, pair[1:])
	}
	return a, nil
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// url fills the placeholders.
func (a address) url(from values) (*url.URL, error) {
	target := a.origin
	var err error
	if target.RawPath, err = a.path.expand(from); err != nil {
		return nil, err
	}
	if target.Path, err = url.PathUnescape(target.RawPath); err != nil {
		return nil, err
	}
	target.RawQuery, err = a.query.expand(from)
	return &target, err
}

// masked returns a copy to show, with what looks like a secret hidden.
func (a address) masked() address {
	a.path = a.path.mapLiterals(func(s string) string { return longSegment.ReplaceAllStringFunc(s, hideToken) })
	a.query = a.query.mapLiterals(func(s string) string { return queryValue.ReplaceAllString(s, "="+hidden) })
	return a
}

// hideToken hides a path segment unless it is made of lower-case words.
func hideToken(segment string) string {
	if strings.ContainsAny(segment, "-_") && strings.Trim(segment, "abcdefghijklmnopqrstuvwxyz-_.") == "" {
		return segment
	}
	return hidden
}

// everyPart returns the whole of an address that has no placeholders, and each of its parts.
func (a address) everyPart() secrets {
	path, query := a.path.fill(""), a.query.fill("")
	host := a.origin.Hostname()
	return slices.Concat(a.secrets, strings.Split(path, "/"), strings.Split(query, "&"),
		[]string{a.origin.String() + path, a.origin.Host, host, strings.ToLower(host), path, query})
}

type signer = *standardwebhooks.Webhook

// parseSigners reads signing secrets that are separated by spaces. Its error completes a sentence about them.
func parseSigners(text string) (signers []signer, keys secrets, err error) {
	// A line break does not separate, because openssl puts one inside a long secret.
	for secret := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ' ' }) {
		s, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return nil, nil, errors.New("must be base64, with or without whsec_ before it: make one with `openssl rand -base64 32`")
		}
		signers = append(signers, s)
		keys = append(keys, strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "=\r\n"))
	}
	if len(signers) == 0 {
		return nil, nil, errors.New("is empty, and no request goes unsigned")
	}
	return signers, keys, nil
}

// An endpoint is where one request goes, and what signs it.
type endpoint struct {
	address address
	signers []signer
	// name stands for it in errors.
	name string
	// private holds the secrets that came from the row.
	private secrets
}

// endpoints gives each delivery its endpoint: the config's, with the parts that the row supplies.
type endpoints struct {
	fixed               endpoint
	urlFrom, secretFrom string
	// credentials name the row's other secrets.
	credentials []string
}

func newEndpoints(b *builder) endpoints {
	cfg := b.Keys.Webhook
	e := endpoints{urlFrom: cfg.URLFrom, secretFrom: cfg.SecretFrom}
	var err error
	if e.urlFrom != "" {
		b.uses.private = append(b.uses.private, use{"webhook.url_from", e.urlFrom})
		e.fixed.name = "the row's webhook"
	} else {
		e.fixed.address, err = parseAddress(cfg.URL, func(text string, at place) template { return b.template("webhook.url", text, at) })
		b.faults.Check("webhook.url", err)
		e.fixed.name = "webhook " + e.fixed.address.origin.Host
	}
	if e.secretFrom != "" {
		b.uses.private = append(b.uses.private, use{"webhook.secret_from", e.secretFrom})
	} else if cfg.Secret != "" {
		e.fixed.signers, _, err = parseSigners(cfg.Secret)
		b.faults.Check("webhook.secret", err)
	}
	return e
}

// of returns the endpoint for a row. Its errors are the row's fault, and quote none of its values.
func (e endpoints) of(row values) (endpoint, error) {
	to := e.fixed
	if e.urlFrom != "" {
		raw, err := row(e.urlFrom)
		if err != nil {
			return to, err
		}
		if len(raw) == 0 {
			return to, fmt.Errorf("the row has no URL: %s is NULL or empty", e.urlFrom)
		}
		if to.address, err = parseAddress(string(raw), func(text string, _ place) template { return literal(text) }); err != nil {
			return to, fmt.Errorf("the URL in %s %w", e.urlFrom, err)
		}
		to.private = append(to.address.everyPart(), string(raw))
	}
	if e.secretFrom != "" {
		raw, err := row(e.secretFrom)
		if err != nil {
			return to, err
		}
		var keys secrets
		if to.signers, keys, err = parseSigners(string(raw)); err != nil {
			return to, fmt.Errorf("the signing secret in %s %w", e.secretFrom, err)
		}
		to.private = append(to.private, keys...)
	}
	for _, name := range e.credentials {
		value, _ := row(name) // Filling its placeholder reports any error.
		to.private = append(to.private, string(value))
	}
	return to, nil
}
