// Package printable spells out, as Go escapes, whatever in foreign text could act on a terminal.
package printable

import (
	"strconv"
	"strings"
	"unicode"
)

// Text keeps line breaks and tabs.
func Text(text string) string { return escape(text, "\n\t") }

// Line keeps neither, so the result fits one line or one cell of a table.
func Line(text string) string { return escape(text, "") }

// Quoted is Line for a name inside a sentence: a text that needs escapes also
// gets quotes, which show where it ends.
func Quoted(text string) string {
	if Line(text) == text {
		return text
	}
	return strconv.QuoteToGraphic(text)
}

func escape(text, keep string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || strings.ContainsRune(keep, r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
