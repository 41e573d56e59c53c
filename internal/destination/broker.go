package destination

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/config"
)

// asItIs is a place where a broker takes any bytes.
var asItIs = place{escape: func(s string) string { return s }}

// takesOnly refuses the keys under publish that belong to other brokers than the one named.
func (b *builder) takesOnly(broker string, keys ...string) {
	cfg := b.Keys.Publish
	given := map[string]bool{
		"subject": cfg.Subject != "", "exchange": cfg.Exchange != "", "routing_key": cfg.RoutingKey != "", "topic": cfg.Topic != "",
		"key": cfg.Key != "", "headers": cfg.Headers != nil, "tls": cfg.TLS != nil, "sasl": cfg.SASL != nil,
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		b.faults.AddIf(given[key] && !slices.Contains(keys, key), "publish."+key, "is not for %s, which takes url, %s: remove it", broker, strings.Join(keys, ", "))
	}
}

// brokerTLS reads the files under publish.tls. The result makes a config of their content at the time.
func (b *builder) brokerTLS() func(context.Context) *tls.Config {
	var cfg config.TLS
	if b.Keys.Publish.TLS != nil {
		cfg = *b.Keys.Publish.TLS
	}
	files := b.tlsFiles("publish.tls", cfg)
	return func(ctx context.Context) *tls.Config {
		settings, err := files.Current()
		if err != nil {
			lastcall.Logger(ctx).Warn("the tls files have changed and cannot be used, so their earlier content stays in use", "error", err)
		}
		return settings.Config()
	}
}

// messageHeaders are the headers under publish, sorted by name.
type messageHeaders []header

func newMessageHeaders(b *builder) (headers messageHeaders) {
	cfg := b.Keys.Publish
	for _, name := range slices.Sorted(maps.Keys(cfg.Headers)) {
		value := b.header("publish.headers."+name, name, cfg.Headers[name])
		value.place = asItIs
		headers = append(headers, header{name, value})
	}
	return headers
}

func (hs messageHeaders) has(name string) bool {
	return slices.ContainsFunc(hs, func(h header) bool { return h.name == name })
}

// expand gives add each header of d. Its errors are faults of the item.
func (hs messageHeaders) expand(d *delivery, add func(name, value string)) error {
	for _, h := range hs {
		value, err := h.value.expand(d.values)
		if err != nil {
			return err
		}
		add(h.name, value)
	}
	if d.traceparent != "" && !hs.has(traceHeader) {
		add(traceHeader, d.traceparent)
	}
	return nil
}

// masked returns the headers with their fixed text hidden, since any of it may be a secret.
func (hs messageHeaders) masked() messageHeaders {
	hs = slices.Clone(hs)
	for i, h := range hs {
		hs[i].value = h.value.mapLiterals(func(text string) string {
			if strings.TrimSpace(text) == "" {
				return text
			}
			return hidden
		})
	}
	return hs
}

// showField returns a line break, and one field of a message as Render shows it.
func showField(name, value string) string {
	return fmt.Sprintf("\n%s: %s", excerpt([]byte(name), 300), excerpt([]byte(value), 300))
}
