package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

// Limits on input, as docs/config.md states them.
const (
	maxFileBytes     = 256 << 10 // the config, and its env_file
	maxSetupBytes    = 16 << 20
	maxDepth         = 32
	maxServices      = 500 // tasks, programs and hooks
	maxKeyBytes      = 200
	maxValues        = 50_000  // once aliases are followed
	maxExpandedBytes = 4 << 20 // once aliases and variables are expanded
)

// Load reads and validates the config at path. Its error is always Faults.
//
// A command that needs only part of the file names the keys it reads, such as
// "admin" or "tasks.push.table", and faults elsewhere are ignored: an operator
// can stop an instance without having its database password.
//
// With faults, Load still returns what it could read, unless that is nothing.
func Load(path string, only ...string) (*File, error) {
	return LoadWith(path, os.LookupEnv, only...)
}

// LoadWith is Load in an environment other than this process's.
func LoadWith(path string, getenv func(string) (string, bool), only ...string) (*File, error) {
	text, err := readText(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("no such file; name the config file, or write one with `lastcall init`")
	}
	if err != nil {
		return nil, Faults{{File: path, Problem: err.Error()}}
	}
	return parse(path, text, getenv, only)
}

func parse(path, text string, getenv func(string) (string, bool), only []string) (*File, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, Faults{{File: path, Problem: err.Error()}}
	}
	f := &File{Path: abs, Dir: filepath.Dir(abs), name: path, lines: map[string]int{}}
	root, err := parseYAML(text)
	if err != nil {
		return nil, Faults{syntaxFault(path, text, err)}
	}
	d := &decoder{file: f, vars: &variables{dir: f.Dir, getenv: getenv, used: map[string]Variable{}}}
	envFaults := d.loadEnvFile(root)
	d.decode(root, reflect.ValueOf(f).Elem(), "", "")
	if d.exhausted() {
		return nil, Faults{{File: path, Problem: fmt.Sprintf(
			"aliases and variables expand to more than %d values or %d MiB; look for aliases that repeat or contain each other", maxValues, maxExpandedBytes>>20)}}
	}
	if n := len(f.Tasks) + len(f.Programs) + len(f.OnStop); n > maxServices {
		return nil, Faults{{File: path, Problem: fmt.Sprintf("%d tasks, programs and hooks are more than the limit of %d; share them between files", n, maxServices)}}
	}
	f.Variables, f.env = d.vars.list(), d.vars.envFile
	f.fillDefaults()
	faults := append(d.faults, f.validate(d.faults)...)
	if len(only) > 0 {
		faults = slices.DeleteFunc(faults, func(fault Fault) bool {
			return fault.Key != "" && !slices.ContainsFunc(only, fault.concerns)
		})
		if len(faults) == 0 {
			return f, nil
		}
	}
	return f, append(faults, envFaults...).Err()
}

func parseYAML(text string) (*yaml.Node, error) {
	loader, err := yaml.NewLoader(strings.NewReader(text), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(maxDepth))))
	if err != nil {
		return nil, err
	}
	var root *yaml.Node
	for {
		var doc yaml.Node
		switch err := loader.Load(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty; `lastcall init` writes a first one")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("a second YAML document starts at line %d; remove the --- before it", doc.Content[0].Line)
		default:
			root = doc.Content[0]
		}
	}
}

// syntaxFault rewords a YAML error, with the usual cause where the line shows one.
func syntaxFault(path, text string, err error) Fault {
	le, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Fault{File: path, Problem: err.Error()}
	}
	line := ""
	if lines := strings.Split(text, "\n"); le.Mark.Line >= 1 && le.Mark.Line <= len(lines) {
		line = lines[le.Mark.Line-1]
	}
	fix := "check the indentation, and put quotes around a whole value that holds `: ` or starts with a quote or a symbol"
	switch {
	case strings.Contains(le.Message, "depth"):
		fix = fmt.Sprintf("nest no deeper than %d levels", maxDepth)
	case strings.Contains(text, "\u00a0"):
		before, _, _ := strings.Cut(text, "\u00a0")
		fix = fmt.Sprintf("line %d holds a no-break space, as text copied from a web page can: type a plain one", 1+strings.Count(before, "\n"))
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		fix = "indent with spaces, not tabs"
	case strings.Contains(line, `\`) && strings.Contains(line, `"`):
		fix = "a backslash is an escape inside double quotes, so use single quotes"
	case strings.Contains(line, "${") || strings.Count(line, "{") > 1:
		fix = "inside { } or [ ], put quotes around a value that holds ${NAME} or {column}"
	}
	problem := le.Message
	if from := le.ContextMark.Line; from > 0 && from != le.Mark.Line {
		problem += fmt.Sprintf(" (%s from line %d)", le.ContextMsg, from)
	}
	return Fault{File: path, Line: le.Mark.Line, Problem: "not valid YAML: " + problem + "; " + fix}
}

// loadEnvFile runs before the rest is decoded, wherever in the file its key is.
func (d *decoder) loadEnvFile(root *yaml.Node) Faults {
	if root.Kind != yaml.MappingNode {
		return nil
	}
	early := &decoder{file: d.file, vars: d.vars} // its faults are found again by d
	var path string
	for _, p := range early.pairs(root, "", 0) {
		if p.name == "env_file" {
			early.decode(p.value, reflect.ValueOf(&path).Elem(), early.enter("", p), `path:"true"`)
		}
	}
	if path == "" {
		return nil
	}
	text, err := readText(path, maxFileBytes)
	if err != nil {
		return Faults{d.file.Fault("env_file", "cannot read %s: %v", path, err)}
	}
	return d.vars.loadEnvFile(path, text)
}

func (f *File) fillDefaults() {
	if a := f.Admin; a != nil {
		if a.Listen == "" {
			a.Listen = "127.0.0.1:7080"
		}
		if a.BasePath == "" {
			a.BasePath = "/actuator"
		}
	}
	for i := range f.Programs {
		if p := &f.Programs[i]; p.Dir == "" {
			p.Dir = f.Dir
		}
	}
}
