package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall"
)

// Fault is one thing wrong with a config.
type Fault struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"` // 0 when no line is to blame
	Key     string `json:"key,omitempty"`  // such as "tasks.push.webhook.url"
	Problem string `json:"problem"`        // the cause and the fix
}

// String formats the fault as compilers do, so that editors can jump to it.
func (f Fault) String() string {
	s := f.File
	if f.Line > 0 {
		s += fmt.Sprintf(":%d", f.Line)
	}
	if f.Key != "" {
		s += ": " + f.Key
	}
	return s + ": " + f.Problem
}

// Faults is the error for a bad config: everything wrong with it.
type Faults []Fault

// Error gives one fault a line.
func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

// Unwrap makes every bad config exit with code 2.
func (Faults) Unwrap() error { return lastcall.ErrConfig }

// Err returns the faults in the file's order without repeats, or nil if there
// are none.
func (fs Faults) Err() error {
	if len(fs) == 0 {
		return nil
	}
	fs = slices.Clone(fs)
	slices.SortStableFunc(fs, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return slices.Compact(fs)
}

// Fault places a problem at key, such as "tasks.push.table" or
// "programs[0].command". A key that the file does not set gets the line of the
// nearest section around it.
func (f *File) Fault(key, format string, args ...any) Fault {
	at := key
	for at != "" && f.lines[at] == 0 {
		at = at[:max(0, strings.LastIndexAny(at, ".["))]
	}
	return Fault{File: f.name, Line: f.lines[at], Key: key, Problem: fmt.Sprintf(format, args...)}
}

// At returns the faults that account for key having no good value.
func (fs Faults) At(key string) (at Faults) {
	for _, f := range fs {
		if f.concerns(key) {
			at = append(at, f)
		}
	}
	return at
}

// concerns reports whether the fault lies at or inside key, or is key misspelt.
func (f Fault) concerns(key string) bool {
	dot := strings.LastIndexByte(key, '.') + 1
	if within(f.Key, key) {
		return true
	}
	typed, ok := strings.CutPrefix(f.Key, key[:dot])
	return ok && !strings.Contains(typed, ".") && strings.HasSuffix(f.Problem, "did you mean "+key[dot:]+"?")
}

// within reports whether key is section or lies inside it.
func within(key, section string) bool {
	rest, ok := strings.CutPrefix(key, section)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Suggest words the fix for a name that is not among the known ones.
func Suggest(name string, known []string) string {
	plain := strings.NewReplacer("_", "", "-", "")
	best, least := "", 1+min(2, len(name)/3)
	for _, k := range known {
		if d := distance(plain.Replace(strings.ToLower(name)), plain.Replace(strings.ToLower(k))); d < least {
			best, least = k, d
		}
	}
	if best != "" {
		return "did you mean " + best + "?"
	}
	return "use one of " + strings.Join(known, ", ")
}

// distance counts the bytes to add, drop, change or swap to turn a into b. It
// gives up on lengths too far apart to be a slip.
func distance(a, b string) int {
	if len(a) > len(b)+2 {
		return len(a)
	}
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
