package destination

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/config"
)

func constant(value string) values {
	return func(string) ([]byte, error) { return []byte(value), nil }
}

func TestPlaceholdersAreEscapedForTheirPlace(t *testing.T) {
	const refused = "(refused)"
	for _, tc := range []struct {
		at                place
		text, value, want string
	}{
		{inPath, "/u/{v}/x", "a/b c.d?#", "/u/a%2Fb%20c.d%3F%23/x"},
		{inPath, "/u/{v...}", "a/b c", "/u/a/b%20c"},
		{inPath, "/u/{v}", "..", refused},
		{inPath, "/u/{v}", "", refused},
		{inPath, "/u/{v...}", "a/../../admin", refused},
		{inQuery, "q={v}&r={v}", "a&b=c d+", "q=a%26b%3Dc%20d%2B&r=a%26b%3Dc%20d%2B"},
		{inQuery, "q={v}", "", "q="},
		{inHeader, "{{{v}}}", "é 5%\r\nX: y", "{%C3%A9 5%25%0D%0AX: y}"},
		{inSubject, "e.{v}", "a.b *>", "e.a%2Eb%20%2A%3E"},
		{inSubject, "{v...}", "$JS.API.>", "%24JS.API.%3E"},
		{inSubject, "e.{v...}", "a..b", refused},
	} {
		tmpl, err := parseTemplate(tc.text, tc.at)
		if err != nil {
			t.Fatal(err)
		}
		got, err := tmpl.expand(constant(tc.value))
		if err != nil {
			got = refused
		}
		if got != tc.want {
			t.Errorf("%s with %q in %s gave %s, want %s", tc.text, tc.value, tc.at.name, got, tc.want)
		}
	}
}

func FuzzAValueStaysAValue(f *testing.F) {
	for _, seed := range []string{"a", "../..", "a/b?c#d&e=f", "\r\nHost: x", "%2e%2e", "\xff\x00", "{v}"} {
		f.Add(seed)
	}
	w := build(f, config.Task{Webhook: &config.Webhook{URL: "http://a.example/é/{v}/end?q={v}&z=1", Headers: map[string]string{"V": "{v}"}}}).sender.(*webhook)
	f.Fuzz(func(t *testing.T, value string) {
		req, _, err := w.requests.build(&delivery{values: constant(value)}, w.endpoints.fixed)
		if err != nil {
			if value != "" && value != "." && value != ".." {
				t.Fatal(err)
			}
			return
		}
		sent, err := http.NewRequest(req.Method, req.URL.String(), nil)
		if err != nil {
			t.Fatal(err)
		}
		segments := strings.Split(sent.URL.EscapedPath(), "/")
		path, _ := url.PathUnescape(segments[2])
		header, _ := url.PathUnescape(req.Header.Get("V"))
		if query := sent.URL.Query(); sent.Host != "a.example" || len(segments) != 4 || path != value ||
			len(query) != 2 || query.Get("q") != value || header != value || strings.ContainsAny(req.Header.Get("V"), "\r\n\x00") {
			t.Errorf("%q gave %s with %q", value, req.URL, req.Header)
		}
	})
}

func FuzzParseTemplate(f *testing.F) {
	for _, seed := range []string{"", "{", "}", "{}", "{{a}}", "{a}{b...}", "{...}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if tmpl, err := parseTemplate(text, inHeader); err == nil && len(tmpl.literals) != len(tmpl.holes)+1 {
			t.Errorf("%q gave %+v", text, tmpl)
		}
		literal, err := parseTemplate(strings.NewReplacer("{", "{{", "}", "}}").Replace(text), inHeader)
		if err != nil || literal.fill("hole") != text {
			t.Errorf("%q, with its braces doubled, gave %+v, %v", text, literal, err)
		}
	})
}
