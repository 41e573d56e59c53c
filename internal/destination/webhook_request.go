package destination

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const formType = "application/x-www-form-urlencoded"

// requests makes the HTTP request for a delivery.
type requests struct {
	method string
	// host is the Host header, if it is not the URL's.
	host      string
	headers   []header
	omitEmpty bool
	form      bool
	// secrets are the fixed parts of the headers.
	secrets secrets
}

type header struct {
	name  string
	value template
}

var (
	tokenPattern = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	// The fixed text of every header but these is taken for a secret.
	plainHeaders = map[string]bool{"Accept": true, "Accept-Encoding": true, "Content-Type": true, "User-Agent": true}
)

func newRequests(b *builder) requests {
	cfg := b.Keys.Webhook
	r := requests{method: strings.ToUpper(cmp.Or(cfg.Method, http.MethodPost)), omitEmpty: cfg.OmitEmpty, form: cfg.Encoding == "form"}
	b.faults.AddIf(!slices.Contains([]string{"POST", "PUT", "PATCH", "DELETE", "GET"}, r.method),
		"webhook.method", "%q is not supported: use POST, PUT, PATCH, DELETE or GET", cfg.Method)
	if r.form {
		const field = "webhook.encoding"
		b.faults.AddIf(b.Keys.Batch > 0, field, "a form holds one row, and batch sends a JSON array: remove one or the other")
		b.faults.AddIf(b.Keys.Body != "", field, "a form holds the whole row, and body sends one value as it is: remove one or the other")
		b.faults.AddIf(r.method == http.MethodGet, field, "a GET has no body: put {column} in the URL's query instead")
	}
	for _, key := range slices.Sorted(maps.Keys(cfg.Headers)) {
		r.addHeader(b, key, strings.TrimSpace(cfg.Headers[key]))
	}
	return r
}

func (r *requests) addHeader(b *builder, key, value string) {
	field, name := "webhook.headers."+key, http.CanonicalHeaderKey(key)
	t := b.header(field, name, value)
	switch {
	case !tokenPattern.MatchString(key):
		b.faults.Add(field, "%q is not a header name: use letters, digits and dashes, with no colon", key)
	case strings.ContainsFunc(value, unicode.IsControl):
		b.faults.Add(field, "holds a line break or another control character: a header is one line")
	case name == "Content-Length" || name == "Transfer-Encoding":
		b.faults.Add(field, "is worked out for each request: remove it")
	case name == "Authorization" && b.Keys.Webhook.OAuth2 != nil:
		b.faults.Add(field, "is set by oauth2: remove one or the other")
	case name == "Host" && len(t.holes) > 0:
		b.faults.Add(field, "cannot hold a placeholder: to let a row choose where it is sent, use url_from")
	case name == "Host":
		r.host = value
	case name == "Accept-Encoding" && len(t.holes) == 0:
		r.headers = append(r.headers, header{name, literal(readableEncodings(value))})
	default:
		r.headers = append(r.headers, header{name, t})
		if !plainHeaders[name] {
			r.secrets = append(r.secrets, strings.Fields(t.fill(" "))...)
		}
	}
}

var userAgent = []string{"lastcall"}

// build returns the request and its body. Its errors are faults of the item.
func (r requests) build(d *delivery, to endpoint) (*http.Request, []byte, error) {
	target, err := to.address.url(d.values)
	if err != nil {
		return nil, nil, err
	}
	body, bodyType, err := r.body(d)
	if err != nil {
		return nil, nil, err
	}

	// With an Idempotency-Key, even one with no value, the transport itself repeats
	// a request that met an idle connection just as the server closed it.
	head := http.Header{"User-Agent": userAgent, "Idempotency-Key": nil}
	if !d.batch {
		head["Idempotency-Key"] = []string{d.id}
	}
	req := &http.Request{Method: r.method, URL: target, Host: r.host, Header: head}
	if len(body) > 0 {
		head["Content-Type"] = []string{bodyType}
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
		req.ContentLength = int64(len(body))
	}
	if d.traceparent != "" {
		head.Set(traceHeader, d.traceparent)
	}
	if to.address.login != "" {
		head["Authorization"] = []string{"Basic " + to.address.login}
	}
	for _, h := range r.headers {
		value, err := h.value.expand(d.values)
		if err != nil {
			return nil, nil, err
		}
		head[h.name] = []string{value}
		if r.omitEmpty && strings.TrimSpace(value) == "" {
			head[h.name] = nil
		}
	}
	return req, body, sign(head, d.id, body, to.signers)
}

func (r requests) body(d *delivery) (body []byte, bodyType string, err error) {
	switch {
	case r.method == http.MethodGet:
		return nil, "", nil
	case r.form:
		body, err = formOf(d.body)
		return body, formType, err
	}
	return d.body, d.contentType, nil
}

// sign adds the headers of Standard Webhooks, with one signature for each signer.
func sign(head http.Header, id string, body []byte, signers []signer) error {
	if len(signers) == 0 {
		return nil
	}
	now := time.Now()
	signatures := make([]string, len(signers))
	for i, s := range signers {
		var err error
		if signatures[i], err = s.Sign(id, now, body); err != nil {
			return err
		}
	}
	head["Webhook-Id"] = []string{id}
	head["Webhook-Timestamp"] = []string{strconv.FormatInt(now.Unix(), 10)}
	head["Webhook-Signature"] = []string{strings.Join(signatures, " ")}
	return nil
}

// masked returns a copy to show, with the fixed text of the headers hidden.
func (r requests) masked() requests {
	r.headers = slices.Clone(r.headers)
	for i, h := range r.headers {
		r.headers[i].value = h.value.mapLiterals(func(s string) string {
			if s == "" || plainHeaders[h.name] {
				return s
			}
			return hidden
		})
	}
	return r
}
