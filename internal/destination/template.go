package destination

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// A place is where a placeholder stands, which decides how its value is escaped.
type place struct {
	name   string
	escape func(string) string
	// separator divides the place into parts, none of which may be empty.
	// {name...} keeps it, and {name} escapes it.
	separator string
}

var (
	inPath    = place{"the URL's path", url.PathEscape, "/"}
	inQuery   = place{"the URL's query", func(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }, ""}
	inHeader  = place{"a header", func(s string) string { return percentEncode(s, "%") }, ""}
	inSubject = place{"the subject", func(s string) string { return percentEncode(s, "% .*>$") }, "."}
)

// percentEncode escapes the bytes in special and all but printable ASCII.
func percentEncode(s, special string) string {
	const hex = "0123456789ABCDEF"
	out := make([]byte, 0, len(s))
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || strings.IndexByte(special, c) >= 0 {
			out = append(out, '%', hex[c>>4], hex[c&15])
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// values returns an item's named value as text, or nil for NULL.
type values func(name string) ([]byte, error)

// A template is text with {name} placeholders.
type template struct {
	place    place
	literals []string // one before each placeholder, and one after the last
	holes    []placeholder
}

type placeholder struct {
	name  string
	parts bool // written {name...}
}

// literal returns a template with no placeholders.
func literal(text string) template { return template{literals: []string{text}} }

var errBrace = errors.New("a { is not closed, or holds no name: write {column}, or {{ for a literal brace")

func parseTemplate(text string, at place) (template, error) {
	t := template{place: at}
	var fixed strings.Builder
	for text != "" {
		switch {
		case strings.HasPrefix(text, "{{"), strings.HasPrefix(text, "}}"):
			fixed.WriteByte(text[0])
			text = text[2:]
		case text[0] == '{':
			inside, rest, closed := strings.Cut(text[1:], "}")
			name, parts := strings.CutSuffix(strings.TrimSpace(inside), "...")
			if !closed || name == "" || strings.ContainsAny(name, `{"`) {
				return template{}, errBrace
			}
			t.literals, t.holes = append(t.literals, fixed.String()), append(t.holes, placeholder{name, parts})
			fixed.Reset()
			text = rest
		default:
			fixed.WriteByte(text[0])
			text = text[1:]
		}
	}
	t.literals = append(t.literals, fixed.String())
	return t, nil
}

// expand fills the placeholders. Its errors are faults of the item.
func (t template) expand(from values) (string, error) {
	if len(t.holes) == 0 {
		return t.literals[0], nil
	}
	var out strings.Builder
	for i, hole := range t.holes {
		value, err := from(hole.name)
		if err != nil {
			return "", err
		}
		parts := []string{string(value)}
		if hole.parts && t.place.separator != "" {
			parts = strings.Split(parts[0], t.place.separator)
		}
		for j, part := range parts {
			parts[j] = t.place.escape(part)
			// No escaping protects these: servers resolve %2E%2E too.
			if t.place.separator != "" && (part == "" || parts[j] == "." || parts[j] == "..") {
				return "", fmt.Errorf("{%s} gives %q, which cannot stand in %s: a part may not be NULL, empty, or one or two dots", hole.name, part, t.place.name)
			}
		}
		out.WriteString(t.literals[i])
		out.WriteString(strings.Join(parts, t.place.separator))
	}
	out.WriteString(t.literals[len(t.holes)])
	return out.String(), nil
}

// mapLiterals returns a copy of t with its fixed text changed by f.
func (t template) mapLiterals(f func(string) string) template {
	t.literals = slices.Clone(t.literals)
	for i, text := range t.literals {
		t.literals[i] = f(text)
	}
	return t
}

// fill returns t with every placeholder replaced by text, unescaped.
func (t template) fill(text string) string { return strings.Join(t.literals, text) }
