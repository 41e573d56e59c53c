package sqltext

import (
	"fmt"
	"strings"
	"unicode"
)

// Lookalike is a character that came with SQL pasted from a page or a chat.
// Databases take it for part of a name, and their error then quotes SQL that looks right.
type Lookalike struct {
	// Line and Character count from 1, and both from the start of the SQL.
	Line, Character int
	// Problem names it and gives the fix, as in "a curly quote (U+2018), which …".
	Problem string
}

// FindLookalike returns the first one outside quotes and comments. It passes over the tokens that isName vouches for.
func FindLookalike(tokens []Token, isName func(Token) bool) (Lookalike, bool) {
	at := Lookalike{Line: 1}
	for _, t := range tokens {
		bare := t.Kind == Word || t.Kind == Param || t.Kind == Other && isDigit(t.Text[0])
		for _, r := range t.Text {
			at.Character++
			if r == '\n' {
				at.Line++
			}
			if name, fix := lookalike(r); name != "" && bare && !isName(t) {
				at.Problem = fmt.Sprintf("%s (%U), which SQL does not know; %s", name, r, fix)
				return at, true
			}
		}
	}
	return Lookalike{}, false
}

// lookalike describes a character that passes for one of SQL's own, or for none. For any other it returns "".
func lookalike(r rune) (name, fix string) {
	switch {
	case r <= unicode.MaxASCII:
		return "", ""
	case r == '\u00a0', r == '\u202f':
		return "a no-break space", "type a plain space"
	case unicode.IsSpace(r):
		return "a typographic space", "type a plain space"
	case strings.ContainsRune("\u00ad\u200b\u200e\u200f\u2060\ufeff", r):
		return "an invisible character", "delete it"
	case strings.ContainsRune("‘’“”", r):
		return "a curly quote", "type a straight one"
	case strings.ContainsRune("–—−", r):
		return "a dash", "type a plain -"
	}
	return "", ""
}
