package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// dirVariable holds the config file's folder.
const dirVariable = "LASTCALL_DIR"

// Origin says where a variable's value came from.
type Origin int

// The origins of a variable.
const (
	Unset           Origin = iota // nowhere: its default was used, if it has one
	FromEnvironment               // the environment of this process
	FromEnvFile                   // the env_file
)

// Variable is a ${NAME} that a config uses. Its value is left out on purpose.
type Variable struct {
	Name   string
	Origin Origin
	// Key is where it is first used.
	Key string
	// Required is true if some use has no default.
	Required bool
	// InEnvFile is true if env_file sets it, even where the environment won.
	InEnvFile bool
}

// variables expands ${NAME}, and remembers which names were asked for.
type variables struct {
	dir     string
	getenv  func(string) (string, bool)
	envFile map[string]string
	used    map[string]Variable
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.]*$`)

// expand replaces ${NAME}, ${NAME:-default} and $${ in the value at key. What
// a variable holds is never expanded again.
func (vs *variables) expand(text, key string) (expanded string, problems []string) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		out.WriteString(before)
		switch {
		case out.Len() > maxExpandedBytes:
			return "", []string{fmt.Sprintf("expands to more than %d MiB; shorten the variables it uses", maxExpandedBytes>>20)}
		case !found:
			return out.String(), problems
		case strings.HasSuffix(before, "$"):
			out.WriteByte('{')
			text = after
			continue
		}
		inner, rest, closed := strings.Cut(after, "}")
		name, fallback, hasDefault := strings.Cut(inner, ":-")
		if !closed || !variableName.MatchString(name) || strings.Contains(fallback, "${") {
			return "", append(problems, "a variable is written ${NAME} or ${NAME:-default}, with none inside another; for a literal ${ write $${")
		}
		value, set := vs.lookup(name, key, !hasDefault)
		if !set && !hasDefault {
			problems = append(problems, fmt.Sprintf(
				"the variable %[1]s is not set; set it in the environment or env_file, give a default with ${%[1]s:-value}, or write $${%[1]s} to pass it on as text", name))
		}
		out.WriteString(cmp.Or(value, fallback))
		text = rest
	}
}

func (vs *variables) lookup(name, key string, required bool) (string, bool) {
	if name == dirVariable {
		return vs.dir, true
	}
	v := vs.used[name]
	v.Name, v.Key, v.Required = name, cmp.Or(v.Key, key), v.Required || required
	var value string
	if value, v.InEnvFile = vs.envFile[name]; v.InEnvFile {
		v.Origin = FromEnvFile
	}
	if inherited, ok := vs.getenv(name); ok {
		value, v.Origin = inherited, FromEnvironment
	}
	vs.used[name] = v
	return value, v.Origin != Unset
}

func (vs *variables) list() []Variable {
	return slices.SortedFunc(maps.Values(vs.used), func(a, b Variable) int { return cmp.Compare(a.Name, b.Name) })
}
