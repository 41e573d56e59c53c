package scope

import (
	"slices"
	"strings"
)

// standardRoots are the top folders of the standard library. A missing dot does not tell them from
// a user's module, which may be named "shop". Nor does this program's build information, since the
// stack may come from another program's report.
var standardRoots = strings.Fields(`archive bufio bytes cmp compress container context crypto database debug embed encoding
	errors expvar flag fmt go hash html image index internal io iter log maps math mime net os path plugin reflect regexp
	runtime slices sort strconv strings structs sync syscall testing text time unicode unique unsafe vendor weak`)

// Whereabouts picks the innermost frame of a stack that is outside the standard library.
func Whereabouts(stack string) string {
	lines := strings.Split(stack, "\n")
	for i := 0; i+1 < len(lines) && lines[i] != ""; i += 2 {
		if function := lines[i]; !inStandardLibrary(function) {
			return function + " at " + strings.TrimSpace(lines[i+1])
		}
	}
	return ""
}

// inStandardLibrary takes a name such as net/http.(*conn).serve or time.Sleep.
func inStandardLibrary(function string) bool {
	root, _, nested := strings.Cut(function, "/")
	if !nested {
		root, _, _ = strings.Cut(function, ".")
	}
	return slices.Contains(standardRoots, root)
}
