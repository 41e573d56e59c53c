//go:build unix

package release

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
)

func TestEveryCommandAndFlagRemains(t *testing.T) {
	t.Parallel()
	released, current := facts{}, facts{}
	released.addHelp(t, process.Released(t))
	current.addHelp(t, process.Lastcall(t))
	released.keptIn(t, current, "[dead list] has --limit int", "[dead list] has --limit with the default 100", "[status] has -c for --config")
}

var flagLine = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S+)?  .*?(?:\(default ([^;)]*).*)?$`)

// addHelp adds the flags of a command, and of all commands beneath it.
func (f facts) addHelp(t *testing.T, program string, command ...string) {
	t.Helper()
	help, code := run(t, program, slices.Concat(command, []string{"--help"})...)
	f.add("%v --help exits with %d", command, code)
	for _, flag := range flagLine.FindAllStringSubmatch(string(help), -1) {
		short, long, argument, fallback := flag[1], flag[2], flag[3], flag[4]
		f.add("%v has %s%s", command, long, argument)
		if short != "" {
			f.add("%v has %s for %s", command, short, long)
		}
		if fallback != "" {
			f.add("%v has %s with the default %s", command, long, fallback)
		}
	}
	for _, name := range subcommands(t, program, command) {
		f.addHelp(t, program, append(slices.Clone(command), name)...)
	}
}

// subcommands asks the shell completion, which offers a command with its description.
func subcommands(t *testing.T, program string, command []string) (names []string) {
	t.Helper()
	offered, _ := run(t, program, slices.Concat([]string{"__complete"}, command, []string{""})...)
	for line := range strings.Lines(string(offered)) {
		if name, _, described := strings.Cut(line, "\t"); described && name != "help" && !strings.HasPrefix(name, "-") {
			names = append(names, name)
		}
	}
	return names
}
