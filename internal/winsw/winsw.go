// Package winsw turns a WinSW service file, of version 2 or 3, into a lastcall config.
package winsw

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/printable"
)

const (
	maxFileBytes = 256 << 10
	maxNotes     = 100
	// defaultStopTimeout is WinSW's.
	defaultStopTimeout = 15 * time.Second
	// afterTimeout is the budget's room for SIGTERM, the kill and later phases.
	afterTimeout = 10 * time.Second
)

// advice says what to do about elements that have no counterpart in a config.
var advice = map[string]string{
	"serviceaccount":     "install with --user, or set the account and its password afterwards with sc.exe config",
	"resetfailure":       "a program's failures are forgotten after it has run for 10s",
	"preshutdown":        "preshutdown is always on",
	"preshutdownTimeout": "it follows from stop.budget",
	"prestart":           "run it from a script that then starts the program",
	"prestop":            "make it part of stop.command",
}

// Convert returns the config for the WinSW file at path, to be saved in the same
// folder. Comments at its top list what was not carried over. The error is [config.Faults].
func Convert(path string) ([]byte, error) {
	data, err := read(path)
	if err != nil {
		return nil, config.Faults{{File: path, Problem: err.Error()}}
	}
	text, faults := convert(data, os.DirFS(filepath.Dir(path)))
	var placed config.Faults
	for _, f := range faults {
		placed = append(placed, config.Fault{File: path, Line: f.line, Problem: f.problem})
	}
	return text, placed.Err()
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; give the path of WinSW's XML file", errors.Unwrap(err))
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("larger than the limit of %d KiB; give WinSW's XML file, not its executable", maxFileBytes>>10)
	}
	return data, err
}

type converter struct {
	root      *element
	id        string            // the service's name
	folder    fs.FS             // the file's own
	variables map[string]string // by upper-case name, as Windows ignores case
	expanded  int               // bytes so far
	notes     []string
	faults    []fault
}

func convert(data []byte, folder fs.FS) ([]byte, []fault) {
	root, err := parse(data)
	if f, ok := errors.AsType[fault](err); ok {
		return nil, []fault{f}
	}
	c := &converter{root: root, folder: folder, variables: map[string]string{"BASE": baseFolder}}
	file := c.file()
	if c.expanded > maxExpandedBytes {
		c.fail(root, "its variables expand to more than %d MiB; look for <env> values that repeat each other", maxExpandedBytes>>20)
	}
	if len(c.faults) > 0 {
		return nil, c.faults
	}
	for _, e := range root.Children {
		if !e.used { // named but never quoted, since it may hold a password
			c.note("<%s> was not carried over: %s", e.name(), cmp.Or(advice[e.name()], "it has no counterpart, or repeats an earlier one"))
		}
	}
	body, err := yaml.Dump(file, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	if err != nil {
		return nil, []fault{{root.line, "cannot be written as YAML: " + err.Error()}}
	}
	var out bytes.Buffer
	out.WriteString("# Converted from WinSW. Save it as lastcall.yaml in the XML file's folder.\n")
	if len(c.notes) > 0 {
		out.WriteString("#\n# To check:\n#   - " + strings.Join(c.notes, "\n#   - ") + "\n")
	}
	return append(out.Bytes(), body...), nil
}

func (c *converter) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(c.notes) < maxNotes && !slices.Contains(c.notes, text) {
		c.notes = append(c.notes, text)
	}
}

func (c *converter) fail(at *element, format string, args ...any) {
	c.faults = append(c.faults, fault{at.line, fmt.Sprintf(format, args...)})
}

// value returns the expanded text of the root's child with this name.
func (c *converter) value(name string) string { return c.expand(c.root.child(name).text()) }

var notInNames = regexp.MustCompile(`[^\pL\pN_.-]+`)

func (c *converter) file() config.File {
	id := c.value("id")
	if id == "" {
		c.fail(c.root, "<id> is missing or empty; add the service's name, such as <id>shop</id>")
	}
	c.id = id
	c.variables["SERVICE_ID"], c.variables["WINSW_SERVICE_ID"] = id, id
	program := config.Program{Name: cmp.Or(strings.Trim(notInNames.ReplaceAllString(norm.NFC.String(id), "-"), "-."), "program")}
	program.Env = c.environment()
	program.Dir = c.path(c.value("workingdirectory"))
	program.Restart = c.restart()
	program.Stop.Timeout = c.stopTimeout()
	c.commands(&program)
	c.dependencies()

	oneLine := func(name string) string { return c.finish(strings.Join(strings.Fields(c.value(name)), " ")) }
	file := config.File{
		Service: config.Service{Name: c.finish(id), DisplayName: oneLine("name"), Description: oneLine("description"), Start: c.startMode()},
		Stop:    config.Stop{Budget: program.Stop.Timeout + afterTimeout},
	}
	file.Log.File, program.Log = c.logs(program.Name)
	file.Programs = []config.Program{program}
	if hook := c.root.child("poststop"); hook != nil {
		argv := c.argv(hook, c.expand(hook.child("executable").text()), c.expand(hook.child("arguments").text()))
		file.OnStop = []config.Hook{{Name: program.Name + "-poststop", Command: c.finishAll(argv)}}
		c.note("<poststop> became on_stop, which runs in this file's folder, without <env>, and within stop.budget")
	}
	return file
}

func (c *converter) environment() map[string]string {
	env := map[string]string{}
	for _, e := range c.root.all("env") {
		name := strings.TrimSpace(e.attr("name"))
		if name == "" {
			c.fail(e, `<env> has no name; write <env name="NAME" value="text"/>`)
			continue
		}
		value := c.expand(e.attr("value"))
		c.variables[strings.ToUpper(name)], env[name] = value, c.finish(value)
	}
	return env
}

// path shortens a folder or file under %BASE% to a relative path.
func (c *converter) path(text string) string {
	text = strings.Trim(text, `"`)
	if rest, ok := strings.CutPrefix(text, baseFolder); ok && (rest == "" || rest[0] == '\\' || rest[0] == '/') {
		text = strings.Trim(strings.ReplaceAll(rest, `\`, "/"), "/")
	}
	return c.finish(text)
}

func (c *converter) startMode() string {
	delayed := c.root.child("delayedAutoStart") // an empty element means true
	switch strings.ToLower(c.value("startmode")) {
	case "", "automatic":
		if delayed != nil && !strings.EqualFold(delayed.text(), "false") {
			return "delayed"
		}
		return "auto"
	case "manual":
		return "manual"
	}
	c.note("<startmode> is neither Automatic nor Manual, and became manual")
	return "manual"
}

func (c *converter) restart() string {
	for _, e := range c.root.all("onfailure") {
		if strings.EqualFold(strings.TrimSpace(e.attr("action")), "restart") {
			c.note("the delays and order of <onfailure> were not carried over: a failed program is restarted five times in a row, then the service is")
			return "on-failure"
		}
	}
	c.note(`no <onfailure> asks for a restart, but a service that lastcall installs restarts after a failure: `+
		`to prevent that, run: sc.exe failure %s reset= 0 actions= ""`, quoted(c.id))
	return ""
}

func (c *converter) dependencies() {
	var names []string
	for _, e := range c.root.all("depend") {
		if name := c.expand(e.text()); name != "" {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		c.note("<depend> was not carried over: after installing, run: sc.exe config %s depend= %s", quoted(c.id), quoted(strings.Join(names, "/")))
	}
}

// quoted makes an expanded value one argument of a command in a note, on one line.
func quoted(text string) string {
	text = strings.NewReplacer(variableStart, "%", variableEnd, "%").Replace(text)
	return `"` + printable.Line(text) + `"`
}

func (c *converter) stopTimeout() time.Duration {
	text := c.value("stoptimeout")
	if text == "" {
		return defaultStopTimeout
	}
	timeout, ok := parseDuration(text)
	if !ok {
		e := c.root.child("stoptimeout")
		c.fail(e, "<stoptimeout> is %q; write a whole number and ms, sec, min, hour or day, such as 30 sec, up to 49 days", e.text())
	} else if timeout < time.Second {
		c.note("<stoptimeout> is only %v: a number without a unit is milliseconds", timeout)
	}
	return max(timeout, time.Millisecond)
}

// logs returns the files for lastcall's own log and for the program's output.
func (c *converter) logs(name string) (own, program string) {
	log := c.root.child("log")
	mode := strings.ToLower(cmp.Or(c.value("logmode"), log.attr("mode")))
	folder := cmp.Or(strings.TrimRight(strings.Trim(c.value("logpath"), `"`), `\/`), baseFolder)
	stem := folder + `\` + cmp.Or(c.value("logname"), name)
	if !strings.Contains(folder, `\`) {
		stem = strings.Replace(stem, `\`, "/", 1)
	}
	own = c.path(stem + ".wrapper.log")
	if mode == "none" || mode == "ignore" {
		return own, ""
	}
	if mode != "" {
		c.note("the log mode was not carried over: output and errors share one file, rotated at 10 MiB with five old ones kept")
	}
	return own, c.path(stem + ".out.log")
}
