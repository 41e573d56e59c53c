package cli

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/lastcall/lastcall/internal/config"
)

func writeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// errorText starts each fault of a config with its place, for editors to follow.
func errorText(err error) string {
	text := plainText(err.Error())
	if _, ok := errors.AsType[config.Faults](err); ok {
		return text
	}
	return "lastcall: " + text
}

// plainText spells out whatever could act on a terminal, line breaks aside.
func plainText(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// plainCell is plainText for one cell of a table.
func plainCell(text string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(plainText(text))
}

func onTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
