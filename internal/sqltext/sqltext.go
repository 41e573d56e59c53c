// Package sqltext reads just enough of users' SQL to find its parameters, names and
// statement ends, leaving strings, quoted names and comments alone.
package sqltext

import (
	"fmt"
	"strings"
)

// Flavor selects the quoting rules.
type Flavor int

// The flavors.
const (
	SQLite Flavor = iota
	Postgres
	MySQL
)

// Kind is the sort of a Token.
type Kind int

// The kinds of token.
const (
	Other   Kind = iota // a string, a number or one character of punctuation
	Blank               // white space or a comment
	Word                // a keyword or a bare name
	Quoted              // a quoted name
	Param               // :name
	Ordinal             // a driver's own placeholder, ? or $1
)

// Token is a piece of SQL. The Text of all tokens, joined, is the input.
type Token struct {
	Kind Kind
	Text string
}

// Name returns the name that a Word, Quoted or Param token stands for.
func (t Token) Name() string {
	switch t.Kind {
	case Param:
		return t.Text[1:]
	case Quoted:
		closer := t.Text[len(t.Text)-1:]
		return strings.ReplaceAll(t.Text[1:len(t.Text)-1], closer+closer, closer)
	default:
		return t.Text
	}
}

// Scan splits sql into tokens. It fails only on a quote or comment that is never closed.
func Scan(sql string, flavor Flavor) ([]Token, error) {
	var tokens []Token
	for rest := sql; rest != ""; {
		kind, n := next(rest, flavor)
		if n < 0 {
			return nil, fmt.Errorf("the quote or comment at %.20q is never closed", rest)
		}
		// In the slice a[1:n] or a[i:n] the colon starts no parameter.
		if kind == Param && len(tokens) > 0 && flavor == Postgres && inSlice(tokens) {
			kind, n = Other, 1
		}
		tokens = append(tokens, Token{kind, rest[:n]})
		rest = rest[n:]
	}
	return tokens, nil
}

// Assigned returns the columns that a SET clause assigns to.
func Assigned(clause []Token) (names []string) {
	depth, target := 0, true
	for i, t := range clause {
		switch {
		case t.Text == "(":
			depth++
		case t.Text == ")":
			depth--
		case depth == 0 && (t.Text == "," || t.Text == "="):
			target = t.Text == ","
		case target && (t.Kind == Word || t.Kind == Quoted) && (i+1 == len(clause) || clause[i+1].Text != "."):
			names = append(names, t.Name())
		}
	}
	return names
}

func inSlice(before []Token) bool {
	n := len(before)
	return n >= 2 && before[n-2].Text == "[" && isWordByte(before[n-1].Text[0])
}

func next(s string, flavor Flavor) (Kind, int) {
	c := s[0]
	switch {
	case strings.IndexByte(" \t\r\n", c) >= 0:
		return Blank, len(s) - len(strings.TrimLeft(s, " \t\r\n"))
	case strings.HasPrefix(s, "--") && (flavor != MySQL || len(s) == 2 || s[2] <= ' '), c == '#' && flavor == MySQL:
		if end := strings.IndexByte(s, '\n'); end >= 0 {
			return Blank, end
		}
		return Blank, len(s)
	case strings.HasPrefix(s, "/*"):
		return Blank, blockComment(s, flavor == Postgres)
	case c == '\'', c == '"' && flavor == MySQL:
		return Other, quoted(s, c, flavor == MySQL)
	case (c == 'E' || c == 'e') && flavor == Postgres && strings.HasPrefix(s[1:], "'"):
		if n := quoted(s[1:], '\'', true); n > 0 {
			return Other, n + 1
		}
		return Other, -1
	case c == '"', c == '`' && flavor != Postgres:
		return Quoted, quoted(s, c, false)
	case c == '[' && flavor == SQLite:
		return Quoted, quoted(s, ']', false)
	case strings.HasPrefix(s, "::"):
		return Other, 2
	case c == ':' && len(s) > 1 && isWordByte(s[1]) && !isDigit(s[1]):
		return Param, 1 + wordLength(s[1:], false)
	case c == '?' && flavor != Postgres, c == '$' && len(s) > 1 && isDigit(s[1]) && flavor != MySQL:
		return Ordinal, 1 + wordLength(s[1:], false)
	case c == '$' && flavor == Postgres:
		return Other, dollarQuoted(s)
	case isDigit(c):
		return Other, wordLength(s, false)
	case isWordByte(c):
		return Word, wordLength(s, true)
	}
	return Other, 1
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return c == '_' || c >= 0x80 || isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func wordLength(s string, dollars bool) int {
	n := 0
	for n < len(s) && (isWordByte(s[n]) || dollars && s[n] == '$') {
		n++
	}
	return n
}

func quoted(s string, closer byte, backslashes bool) int {
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && backslashes, s[i] == closer && i+1 < len(s) && s[i+1] == closer:
			i++
		case s[i] == closer:
			return i + 1
		}
	}
	return -1
}

func blockComment(s string, nested bool) int {
	for i, depth := 2, 1; i+1 < len(s); i++ {
		switch {
		case s[i:i+2] == "*/":
			if depth--; depth == 0 {
				return i + 2
			}
			i++
		case s[i:i+2] == "/*" && nested:
			depth++
			i++
		}
	}
	return -1
}

func dollarQuoted(s string) int {
	n := 1 + wordLength(s[1:], false)
	if n == len(s) || s[n] != '$' {
		return 1
	}
	tag := s[:n+1]
	end := strings.Index(s[len(tag):], tag)
	if end < 0 {
		return -1
	}
	return end + 2*len(tag)
}
