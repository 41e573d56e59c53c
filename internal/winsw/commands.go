package winsw

import (
	"cmp"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/config"
)

var (
	lineBreak = regexp.MustCompile(`\s*[\r\n]+\s*`)
	// onlyInVersion3 are elements that tell which WinSW a file was written for.
	onlyInVersion3 = []string{"prestart", "poststart", "prestop", "poststop", "preshutdown", "preshutdownTimeout", "autoRefresh", "sharedDirectoryMapping"}
)

// commands fills in how the program is started and stopped.
func (c *converter) commands(p *config.Program) {
	executable := c.value("executable")
	common, _ := c.arguments("argument")
	start, hasStart := c.arguments("startargument")
	stop, hasStop := c.arguments("stopargument")
	version3 := slices.ContainsFunc(c.root.Children, func(e *element) bool { return slices.Contains(onlyInVersion3, e.name()) })

	shared := ""
	switch {
	case !hasStart:
		start = common
	case common == "":
	case version3:
		c.note("<arguments> was left out, as WinSW 3 does when there is <startarguments>")
	default:
		shared = " " + common
		c.note("<arguments> was appended to the start and stop arguments, as WinSW 2 does; WinSW 3 leaves it out")
	}
	p.Command = c.finishAll(c.argv(c.root, executable, start+shared))

	stopper := c.value("stopexecutable")
	if executable == "" || !hasStop && stopper == "" {
		return // Ctrl+C, in WinSW and here
	}
	if !hasStop && !version3 {
		c.note("<stopexecutable> was left out, as WinSW 2 does when there is no <stoparguments>, so the program gets Ctrl+C; WinSW 3 runs it: for that, set stop.command")
		return
	}
	if !hasStop {
		c.note("<stopexecutable> is run although there is no <stoparguments>, as in WinSW 3; WinSW 2 sends Ctrl+C instead")
	}
	stopper = cmp.Or(stopper, executable)
	if url, ok := postedURL(c.argv(c.root, stopper, stop)); ok {
		p.Stop.URL = c.finish(url)
	} else {
		p.Stop.Command = c.finishAll(c.argv(c.root, stopper, stop+shared))
		if !hasStart && common != "" && !version3 {
			c.note("<arguments> was not appended to the stop command; WinSW 2 appends it and WinSW 3 does not")
		}
	}
	c.note("WinSW waits without limit after a stop command; lastcall waits stop.timeout, sends Ctrl+C, and then kills")
}

// arguments returns the command line from repeated singular elements or, if
// there are none, from the plural one.
func (c *converter) arguments(singular string) (line string, present bool) {
	elements := c.root.all(singular)
	if len(elements) == 0 {
		plural := c.root.child(singular + "s")
		return c.expand(plural.text()), plural != nil
	}
	var words []string
	for _, e := range elements {
		word := c.expand(e.text())
		if strings.Contains(word, " ") && (word[0] != '"' || !strings.HasSuffix(word, `"`)) {
			word = `"` + word + `"`
		}
		words = append(words, word)
	}
	return strings.Join(words, " "), true
}

// argv joins an executable and its command line, which stand in the element at.
func (c *converter) argv(at *element, executable, line string) []string {
	executable = strings.Trim(executable, `"`)
	if executable == "" {
		c.fail(at, "<%s> has no <executable>; add the program to run, such as <executable>java</executable>", at.name())
	}
	// Windows finds a bare name beside WinSW before it looks in PATH.
	if !strings.ContainsAny(executable, `\/`) && (c.besideFile(executable) || c.besideFile(executable+".exe")) {
		executable = baseFolder + `\` + executable
	}
	return append([]string{executable}, splitArguments(lineBreak.ReplaceAllString(line, " "))...)
}

func (c *converter) besideFile(name string) bool {
	info, err := fs.Stat(c.folder, name)
	return err == nil && !info.IsDir()
}
