package destination

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/lastcall/lastcall/internal/printable"
)

const jsonType = "application/json"

// contentType describes a body that came with no type.
func contentType(body []byte) string {
	switch {
	case !utf8.Valid(body):
		return "application/octet-stream"
	case json.Valid(body):
		return jsonType
	}
	return "text/plain; charset=utf-8"
}

// excerpt returns up to limit bytes of foreign text as one printable line.
func excerpt(text []byte, limit int) string {
	text = bytes.TrimSpace(text)
	if len(text) > limit {
		return fmt.Sprintf("%s… (%d bytes)", printable.Line(string(text[:limit])), len(text))
	}
	return printable.Line(string(text))
}
