//go:build unix

package manual

import (
	"regexp"
	"strings"
	"testing"
)

var (
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?`)
	uuid      = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	duration  = regexp.MustCompile(`\b(\d+(\.\d+)?(µs|ms|s|m|h))+\b`)
	number    = regexp.MustCompile(`\d+`)
)

// steadyLines returns the lines of text without what differs from run to run, and without blank lines and alignment.
func steadyLines(text string, numbersVary bool) (lines []string) {
	text = timestamp.ReplaceAllString(text, "<time>")
	text = uuid.ReplaceAllString(text, "<id>")
	text = duration.ReplaceAllString(text, "<duration>")
	if numbersVary {
		text = number.ReplaceAllString(text, "<number>")
	}
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " ")+"\n")
		}
	}
	return lines
}

// matches reports whether printed is what a page shows. There "..." stands for any text
// within a line, or on a line of its own for any number of lines.
func matches(shown, printed string, numbersVary bool) bool {
	var pattern strings.Builder
	for _, line := range steadyLines(shown, numbersVary) {
		if line == "...\n" {
			pattern.WriteString(`(.*\n)*`)
		} else {
			pattern.WriteString(gap.ReplaceAllString(regexp.QuoteMeta(line), ".*"))
		}
	}
	return regexp.MustCompile("^" + pattern.String() + "$").MatchString(strings.Join(steadyLines(printed, numbersVary), ""))
}

// gap is a quoted "..." with the spaces around it.
var gap = regexp.MustCompile(` ?(\\\.){3} ?`)

func TestOutputMustBeWhatThePageShows(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		shown, printed    string
		numbersVary, want bool
	}{
		{"a  1\n\nb", "a 1\nb\n", false, true},
		{"took 1.5s at 2026-03-01T10:00:00Z", "took 20ms at 2027-01-01T00:00:00.123+01:00", false, true},
		{"...\nb ... d\n...", "a\nb c d\n", false, true},
		{"done 1", "done 22", true, true},
		{"done 1", "done 2", false, false},
		{"done 1", "dead 1", true, false},
		{"", "a warning", false, false},
		{"a", "a\nb", false, false},
		{"a ... c", "a\nb\nc", false, false},
		{"b\n...\na", "a\nb", false, false},
	} {
		if got := matches(c.shown, c.printed, c.numbersVary); got != c.want {
			t.Errorf("matches(%q, %q, %v) = %v", c.shown, c.printed, c.numbersVary, got)
		}
	}
}
