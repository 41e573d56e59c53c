//go:build unix

package manual

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A block is a fenced block of a page.
type block struct {
	line    int    // of its opening fence
	heading string // the nearest one above it
	lang    string
	marks   map[string]string // the words after the language, such as file=a.yaml
	text    string
}

func (b block) has(mark string) bool {
	_, ok := b.marks[mark]
	return ok
}

var (
	openingFence = regexp.MustCompile("^[ >]*(```+|~~~+)(\\S*)(.*)")
	markPattern  = regexp.MustCompile(`([^\s=]+)(?:="([^"]*)"|=(\S*))?`)
)

// parse returns the blocks of a page. It refuses one that would be neither tested nor excused.
func parse(page string) (blocks []block, err error) {
	lines := strings.Split(page, "\n")
	heading := ""
	for i := 0; i < len(lines); i++ {
		if strings.HasPrefix(lines[i], "#") {
			heading = strings.TrimLeft(lines[i], "# ")
		}
		fence := openingFence.FindStringSubmatch(lines[i])
		if fence == nil {
			continue
		}
		length := slices.Index(lines[i+1:], fence[1])
		if length < 0 || !strings.HasPrefix(lines[i], fence[1]) {
			return nil, fmt.Errorf("%d: a block must open and close at the start of a line", i+1)
		}
		b := block{line: i + 1, heading: heading, lang: fence[2], marks: map[string]string{}}
		b.text = strings.Join(lines[i+1:i+1+length], "\n") + "\n"
		for _, mark := range markPattern.FindAllStringSubmatch(fence[3], -1) {
			b.marks[mark[1]] = mark[2] + mark[3]
		}
		if err := b.validate(); err != nil {
			return nil, fmt.Errorf("%d: %w", b.line, err)
		}
		blocks = append(blocks, b)
		i += length + 1
	}
	return blocks, nil
}

func (b block) validate() error {
	for mark, value := range b.marks {
		switch mark {
		case "file", "from", "skip":
			if value == "" || len(b.marks) > 1 {
				return fmt.Errorf("%s needs a value, and goes with no other mark", mark)
			}
			return nil
		case "background", "repeat", "numbers-vary":
			if b.lang != "console" {
				return fmt.Errorf("only a console block can be marked %s", mark)
			}
		default:
			return fmt.Errorf("unknown mark %s", mark)
		}
	}
	switch {
	case b.lang == "console" && !startsExchange(b.text):
		return errors.New(`a console block must begin with "$ " or ^C`)
	case b.has("background") && len(b.exchanges()) > 1:
		return errors.New("a background block holds one command")
	case b.lang != "console" && b.lang != "sh" && b.lang != "go":
		return errors.New(`nothing tests this block; mark it file=NAME, from=PATH or skip="the reason"`)
	}
	return nil
}

// An exchange is a command of a console block, or ctrlC, and the output that the page shows for it.
type exchange struct{ command, output string }

const ctrlC = "^C"

func startsExchange(text string) bool {
	return strings.HasPrefix(text, "$ ") || strings.HasPrefix(text, ctrlC+"\n")
}

func (b block) exchanges() (all []exchange) {
	for line := range strings.Lines(b.text) {
		if startsExchange(line) {
			all = append(all, exchange{command: strings.TrimSpace(strings.TrimPrefix(line, "$ "))})
		} else {
			all[len(all)-1].output += line
		}
	}
	return all
}

func TestABlockThatNothingTestsIsRefused(t *testing.T) {
	t.Parallel()
	for page, want := range map[string]string{
		"```yaml\na: 1\n```":                   "1: nothing tests this block",
		"text\n```\nls\n```":                   "2: nothing tests this block",
		"~~~bash\nls\n~~~":                     "nothing tests this block",
		"```sh skip\nls\n```":                  "skip needs a value",
		"```sh repeat\nls\n```":                "only a console block",
		"```console repaet\n$ ls\n```":         "unknown mark repaet",
		"```console\nls\n```":                  "must begin with",
		"```console background\n$ a\n$ b\n```": "holds one command",
		"- item\n  ```sh\n  ls\n  ```":         "at the start of a line",
		"```sh\nls":                            "must open and close",
	} {
		if _, err := parse(page); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", page, err, want)
		}
	}
}
