package propose

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/internal/sqltext"
)

// A term is one of the conditions that an index's predicate or a check constraint joins with AND.
type term struct {
	sql string
	// column is the only column that it names. It is empty if it names several.
	column string
	values []string
	// shape is its words, with c for a column and v for a value, and without casts and brackets.
	shape string
}

var (
	offShape    = regexp.MustCompile(`^(c is null|not c|c (=|is) false|c is not true)( or c is null)?$|^c is null or (not c|c = false)$`)
	amongShape  = regexp.MustCompile(`^(c is null or )?(c (=|in|= any array)( v)+)( or c = v)*( or c is null)?$`)
	exceptShape = regexp.MustCompile(`^c (< >|! =|not in|< > all array)( v)+$`)
)

// saysOff reports whether the term is true of a flag that is off, or a time that is not set.
func (m term) saysOff() bool {
	isOff := func(pair [2]string) bool { return pair[0] == m.values[0] }
	return offShape.MatchString(m.shape) || m.isAmong() && len(m.values) == 1 && slices.ContainsFunc(spellings, isOff)
}

func (m term) isAmong() bool  { return m.column != "" && amongShape.MatchString(m.shape) }
func (m term) isExcept() bool { return m.column != "" && exceptShape.MatchString(m.shape) }

func (d dialect) scan(sql string) []sqltext.Token {
	flavors := map[database.Kind]sqltext.Flavor{database.SQLite: sqltext.SQLite, database.Postgres: sqltext.Postgres, database.MySQL: sqltext.MySQL}
	tokens, _ := sqltext.Scan(sql, flavors[d.kind]) // the database has accepted it
	for i, token := range tokens {
		if token.Kind == sqltext.Blank {
			tokens[i].Text = " " // a comment would swallow what is joined to it
		}
	}
	return tokens
}

func isWord(token sqltext.Token, word string) bool {
	return token.Kind == sqltext.Word && strings.EqualFold(token.Text, word)
}

func join(tokens []sqltext.Token) string {
	var b strings.Builder
	for _, token := range tokens {
		b.WriteString(token.Text)
	}
	return strings.TrimSpace(b.String())
}

// closing returns the index of the parenthesis that closes the first one in tokens, or -1.
func closing(tokens []sqltext.Token) int {
	depth := 0
	for i, token := range tokens {
		switch token.Text {
		case "(":
			depth++
		case ")":
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

// checksIn returns the conditions of the CHECK clauses in a definition.
func (d dialect) checksIn(definition string) (checks []string) {
	tokens := d.scan(definition)
	for i, token := range tokens {
		if isWord(token, "check") {
			checks = append(checks, join(tokens[i+1:][:closing(tokens[i+1:])+1]))
		}
	}
	return checks
}

// predicateIn returns the WHERE clause of a CREATE INDEX statement, or "".
func (d dialect) predicateIn(statement string) string {
	tokens := d.scan(statement)
	if i := slices.IndexFunc(tokens, func(token sqltext.Token) bool { return isWord(token, "where") }); i >= 0 {
		return join(tokens[i+1:])
	}
	return ""
}

// terms splits a condition at each AND that joins the whole of it.
func (t table) terms(condition string) (terms []term) {
	tokens := t.scan(strings.TrimSpace(condition))
	if len(tokens) == 0 {
		return nil
	}
	if tokens[0].Text == "(" && closing(tokens) == len(tokens)-1 {
		return t.terms(join(tokens[1 : len(tokens)-1]))
	}
	var cuts []int
	depth := 0
	for i, token := range tokens {
		switch {
		case token.Text == "(":
			depth++
		case token.Text == ")":
			depth--
		case depth > 0:
		case isWord(token, "or"), isWord(token, "between"), isWord(token, "case"):
			return []term{t.term(tokens)}
		case isWord(token, "and"):
			cuts = append(cuts, i)
		}
	}
	if cuts == nil {
		return []term{t.term(tokens)}
	}
	start := 0
	for _, end := range append(cuts, len(tokens)) {
		terms, start = append(terms, t.terms(join(tokens[start:end]))...), end+1
	}
	return terms
}

func (t table) term(tokens []sqltext.Token) term {
	m := term{sql: join(tokens)}
	var shape, names []string
	tokens = slices.DeleteFunc(slices.Clone(tokens), func(token sqltext.Token) bool {
		return token.Kind == sqltext.Blank || slices.Contains([]string{"(", ")", "[", "]", ","}, token.Text)
	})
	for i := 0; i < len(tokens); i++ {
		token := tokens[i]
		next := join(tokens[i+1 : min(i+2, len(tokens))])
		named := slices.IndexFunc(t.columns, func(c column) bool { return strings.EqualFold(c.name, token.Name()) })
		switch {
		case token.Text == "::" || token.Text == ".":
			i++ // the name of a type follows
		case token.Kind == sqltext.Word && token.Text[0] == '_' && strings.HasPrefix(next, "'"), isWord(token, "varying"):
			// MySQL's character set before a text, and the rest of Postgres's "character varying".
		case token.Kind != sqltext.Other && named >= 0:
			shape, names = append(shape, "c"), append(names, t.columns[named].name)
		case token.Text[0] == '\'' || number.MatchString(token.Text):
			shape, m.values = append(shape, "v"), append(m.values, unquote(token.Text))
		default:
			shape = append(shape, strings.ToLower(token.Text))
		}
	}
	if names = slices.Compact(names); len(names) == 1 {
		m.column = names[0]
	}
	m.shape = strings.Join(shape, " ")
	return m
}

var quotedText = regexp.MustCompile(`'((?:[^']|'')*)'`)

// unquote returns the first quoted text in sql, or else sql itself.
func unquote(sql string) string {
	if m := quotedText.FindStringSubmatch(sql); m != nil {
		return strings.ReplaceAll(m[1], "''", "'")
	}
	return sql
}

func mentions(tokens []sqltext.Token, name string) bool {
	return slices.ContainsFunc(tokens, func(token sqltext.Token) bool {
		return token.Kind != sqltext.Other && strings.EqualFold(token.Name(), name)
	})
}
