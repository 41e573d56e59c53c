package cli

import (
	"encoding/json"
	"errors"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/printable"
)

func writeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// errorText starts each fault of a config with its place, for editors to follow.
func errorText(err error) string {
	text := printable.Text(err.Error())
	if _, ok := errors.AsType[config.Faults](err); ok {
		return text
	}
	return "lastcall: " + text
}

func onTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
