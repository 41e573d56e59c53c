package rows

import "strings"

// Storable makes text fit any database's text column: valid UTF-8, no NUL, and at most limit bytes.
func Storable(text string, limit int) string {
	text = strings.ReplaceAll(text[:min(len(text), limit)], "\x00", "")
	text = strings.ToValidUTF8(text, "\uFFFD")
	// The replacements are longer than what they replace, and a second cut may split a character.
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
