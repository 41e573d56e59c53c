package destination

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Webhook sends each delivery as an HTTP request.
type Webhook struct {
	// URL may hold placeholders in its path and query.
	URL string
	// Method defaults to POST.
	Method string
	// Headers may hold placeholders in their values.
	Headers map[string]string
	// Secret turns on Standard Webhooks signatures.
	Secret string
	// Dead lists the statuses, beside 422, that are not worth a retry.
	Dead []int
}

var (
	// The origin, the path and the query. A fragment is never sent.
	urlPattern   = regexp.MustCompile(`^((?i:https?)://[^/?#]*)([^?#]*)(?:\?([^#]*))?`)
	tokenPattern = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
)

func newWebhook(b *builder, cfg Webhook) *webhook {
	w := &webhook{
		method:    strings.ToUpper(cmp.Or(cfg.Method, http.MethodPost)),
		dead:      append([]int{http.StatusUnprocessableEntity}, cfg.Dead...),
		transport: newTransport(),
	}
	if !slices.Contains([]string{"POST", "PUT", "PATCH", "DELETE", "GET"}, w.method) {
		b.fault("webhook.method", "%q is not supported: use POST, PUT, PATCH, DELETE or GET", cfg.Method)
	}
	for _, status := range cfg.Dead {
		if status < 300 || status > 599 {
			b.fault("webhook.dead", "%d is not the status of a failure: list statuses from 300 to 599", status)
		}
	}
	w.parseURL(b, strings.TrimSpace(cfg.URL))
	w.parseHeaders(b, cfg.Headers)
	slices.SortFunc(w.secrets, func(a, b string) int { return len(b) - len(a) }) // one may hold another
	if cfg.Secret != "" {
		var err error
		if w.signer, err = standardwebhooks.NewWebhook(cfg.Secret); err != nil {
			b.fault("webhook.secret", "must be base64, with or without whsec_ before it: make one with `openssl rand -base64 32`")
		}
	}
	return w
}

// parseURL never quotes the URL, any part of which may be a secret.
func (w *webhook) parseURL(b *builder, raw string) {
	const field = "webhook.url"
	m := urlPattern.FindStringSubmatch(raw)
	if m == nil {
		b.fault(field, "must begin with http:// or https://")
		return
	}
	if strings.Contains(m[1], "{") {
		b.fault(field, "a placeholder may stand in the path or the query, never in the host: a row must not choose where it is sent")
		return
	}
	origin, err := url.Parse(m[1])
	if err != nil || origin.Hostname() == "" {
		b.fault(field, "the host or port is malformed: write http://HOST:PORT/PATH, and percent-encode any password")
		return
	}
	if user := origin.User; user != nil {
		password, _ := user.Password()
		login := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		w.setHeader("Authorization", template{literals: []string{"Basic " + login}})
		w.secrets = append(w.secrets, password, login)
		origin.User = nil
	}
	w.origin = *origin

	// As a browser would, escape what people type but a URL cannot hold.
	tidy := func(s string) string { return percentEncode(s, " \"<>\\^`{|}") }
	w.path = b.template(field, m[2], inPath).mapLiterals(tidy)
	w.query = b.template(field, m[3], inQuery).mapLiterals(tidy)
	if _, err := url.PathUnescape(w.path.fill("x") + w.query.fill("x")); err != nil {
		b.fault(field, "holds a %% that starts no escape: write it as %%25")
	}
	w.secrets = append(w.secrets, longSegment.FindAllString(w.path.fill("/"), -1)...)
	for _, pair := range queryValue.FindAllString(w.query.fill("&"), -1) {
		w.secrets = append(w.secrets, pair[1:])
	}
}

func (w *webhook) parseHeaders(b *builder, headers map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(headers)) {
		field, name := "webhook.headers."+key, http.CanonicalHeaderKey(key)
		value := strings.TrimSpace(headers[key])
		t := b.template(field, value, inHeader)
		switch {
		case !tokenPattern.MatchString(key):
			b.fault(field, "%q is not a header name: use letters, digits and dashes, with no colon", key)
		case strings.ContainsFunc(value, unicode.IsControl):
			b.fault(field, "holds a line break or another control character: a header is one line")
		case name == "Content-Length" || name == "Transfer-Encoding":
			b.fault(field, "is worked out for each request: remove it")
		case name == "Host" && len(t.holes) > 0:
			b.fault(field, "cannot hold a placeholder: a row must not choose where it is sent")
		case name == "Host":
			w.host = value
		default:
			w.setHeader(name, t)
			if !plainHeaders[name] {
				w.secrets = append(w.secrets, strings.Fields(t.fill(" "))...)
			}
		}
	}
}

func (w *webhook) setHeader(name string, value template) {
	w.headers = append(w.headers, header{name, value})
}
