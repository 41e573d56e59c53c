package sqltable

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
)

// fragment is a piece of the user's SQL, checked so that it cannot reach outside its place.
type fragment []sqltext.Token

// parseFragment drops comments and a closing semicolon, and refuses what would break the statement around it.
func parseFragment(text string, flavor sqltext.Flavor) (fragment, error) {
	tokens, err := sqltext.Scan(text, flavor)
	if err != nil {
		return nil, err
	}
	for len(tokens) > 0 && (tokens[len(tokens)-1].Kind == sqltext.Blank || tokens[len(tokens)-1].Text == ";") {
		tokens = tokens[:len(tokens)-1]
	}
	if len(tokens) == 0 {
		return nil, errors.New("it is empty")
	}
	depth := 0
	for i, t := range tokens {
		switch {
		case t.Kind == sqltext.Blank:
			tokens[i].Text = " "
		case t.Kind == sqltext.Ordinal:
			return nil, fmt.Errorf("%s has no value; parameters go by name, as in :id", t.Text)
		case t.Text == ";":
			return nil, errors.New("it holds more than one statement; give them one by one")
		case t.Text == "(":
			depth++
		case t.Text == ")":
			depth--
		}
		if depth < 0 {
			break
		}
	}
	if depth != 0 {
		return nil, errors.New("its parentheses do not match")
	}
	return tokens, nil
}

// render returns the SQL, with what param gives in place of each :name.
func (f fragment) render(param func(name string) string) string {
	var b strings.Builder
	for _, t := range f {
		if t.Kind == sqltext.Param {
			b.WriteString(param(t.Name()))
		} else {
			b.WriteString(t.Text)
		}
	}
	return b.String()
}

// String returns the SQL as written.
func (f fragment) String() string { return f.render(func(name string) string { return ":" + name }) }

func (f fragment) params() (names []string) {
	for _, t := range f {
		if t.Kind == sqltext.Param && !slices.Contains(names, t.Name()) {
			names = append(names, t.Name())
		}
	}
	return names
}

func (f fragment) hasSubquery() bool {
	return slices.ContainsFunc(f, func(t sqltext.Token) bool { return strings.EqualFold(t.Text, "SELECT") })
}

// mentions reports whether the SQL holds the name of c.
func (f fragment) mentions(c *column) bool {
	return slices.ContainsFunc(f, func(t sqltext.Token) bool {
		return (t.Kind == sqltext.Word || t.Kind == sqltext.Quoted) && strings.EqualFold(t.Name(), c.Name)
	})
}

// The parameters that lastcall itself binds.
const (
	paramStatus   = "lastcall_status"
	paramResponse = "lastcall_response"
	paramError    = "lastcall_error"
	paramAttempt  = "lastcall_attempt"
	paramID       = "lastcall_id"
)

var ownParams = []string{paramStatus, paramResponse, paramError, paramAttempt, paramID}

// bindParams renders a fragment for one row. Names other than lastcall's own come from columns.
func (a *args) bindParams(f fragment, r *receipt, columns map[string]any) string {
	text, integer := &column{Column: Column{Type: "text"}}, &column{Column: Column{Type: "integer"}}
	return f.render(func(name string) string {
		switch name {
		case paramStatus:
			return a.dialect.typed(integer, a.bind(r.status))
		case paramResponse:
			return a.dialect.typed(text, a.bind(r.response))
		case paramError:
			return a.dialect.typed(text, a.bind(r.reason))
		case paramAttempt:
			return a.dialect.typed(integer, a.bind(r.attempts+1))
		case paramID:
			return a.dialect.typed(text, a.bind(deliveryID(r.seed, r.key)))
		}
		if c := a.paramColumns[name].column; c != nil {
			return a.dialect.typed(c, a.bind(columns[name]))
		}
		return a.bind(columns[name])
	})
}

// storable makes text fit any database's text column: valid UTF-8, no NUL, at most limit bytes.
func storable(text string, limit int) string {
	text = strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), limit)], "\x00", ""), "\uFFFD")
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
