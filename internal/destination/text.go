package destination

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	jsonType = "application/json"
	hidden   = "***"
)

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
	var out strings.Builder
	for _, r := range string(text[:min(limit, len(text))]) {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	if len(text) > limit {
		fmt.Fprintf(&out, "… (%d bytes)", len(text))
	}
	return out.String()
}
