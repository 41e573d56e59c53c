package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/joho/godotenv"
)

// hiddenDollar stands in for $ while godotenv parses. Left to itself it would
// cut the password pa$S1 down to pa, and expand an unset name to nothing.
const hiddenDollar = "\x00"

// loadEnvFile reads NAME=value lines into vs. Outside single quotes, ${NAME}
// means what it does in the config; any other $ is text.
func (vs *variables) loadEnvFile(path, text string) Faults {
	text += "\n"
	hidden := strings.ReplaceAll(text, "$", hiddenDollar)
	values, err := godotenv.Unmarshal(hidden)
	if err != nil {
		return Faults{{File: path, Line: envErrorLine(hidden, err), Problem: "expected NAME=value, with any quote closed"}}
	}
	// What godotenv leaves alone was in single quotes, or has no variable.
	interpreted, _ := godotenv.Unmarshal(strings.ReplaceAll(text, "${", "${"+unlikelyName+"}"))
	vs.envFile = map[string]string{}
	var faults Faults
	var templates []string
	lines := assignmentLines(text)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := strings.ReplaceAll(values[name], hiddenDollar, "$")
		switch {
		case !variableName.MatchString(name):
			faults = append(faults, Fault{File: path, Line: lines[name], Problem: "expected NAME=value, with a name of letters, digits and _"})
		case strings.Contains(value, "${") && !strings.Contains(interpreted[name], unlikelyName):
			values[name], templates = value, append(templates, name)
		default:
			vs.envFile[name] = value
		}
	}
	slices.SortStableFunc(templates, func(a, b string) int { return lines[a] - lines[b] })
	total := 0
	for _, name := range templates {
		value, problems := vs.expand(values[name], "env_file")
		if total += len(value); total > maxExpandedBytes {
			return append(faults, Fault{File: path, Line: lines[name], Problem: fmt.Sprintf("the variables expand to more than %d MiB; shorten them", maxExpandedBytes>>20)})
		}
		for _, p := range problems {
			faults = append(faults, Fault{File: path, Line: lines[name], Problem: p})
		}
		vs.envFile[name] = value
	}
	return faults
}

const unlikelyName = "LASTCALL_QUOTE_PROBE"

// assignmentLines gives the last line on which each name seems to be set.
func assignmentLines(text string) map[string]int {
	lines := map[string]int{}
	for i, line := range strings.Split(text, "\n") {
		if end := strings.IndexAny(line, "=:"); end >= 0 {
			lines[strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line[:end]), "export "))] = i + 1
		}
	}
	return lines
}

// envErrorLine finds the line that a godotenv error is about. The error itself
// is never shown: it quotes the rest of the file, secrets included.
func envErrorLine(text string, err error) int {
	_, rest, found := strings.Cut(err.Error(), " near ")
	if found {
		rest, _ = strconv.Unquote(rest)
	} else {
		rest = strings.TrimPrefix(err.Error(), "unterminated quoted value ")
	}
	at := strings.LastIndex(text, rest)
	if rest == "" || at < 0 {
		return 0
	}
	return 1 + strings.Count(text[:at], "\n")
}
