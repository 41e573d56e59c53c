package drill

import (
	"strings"
	"sync"

	"github.com/lastcall/lastcall/internal/printable"
)

const (
	tailBytes = 4 << 10
	tailLines = 15
)

// tail keeps the end of a command's output. It is safe for concurrent use.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-tailBytes):]
	return len(p), nil
}

// indented returns the last lines, each after a line break, or "".
func (t *tail) indented() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := strings.FieldsFunc(string(t.kept), func(r rune) bool { return r == '\n' || r == '\r' })
	var b strings.Builder
	for _, line := range lines[max(0, len(lines)-tailLines):] {
		b.WriteString("\n  | " + printable.Text(line))
	}
	return b.String()
}

// quote is indented under a heading, for the end of an error.
func (t *tail) quote() string {
	if lines := t.indented(); lines != "" {
		return "\nThe server's last output:" + lines
	}
	return ""
}
