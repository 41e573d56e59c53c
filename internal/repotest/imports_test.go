package repotest

import (
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/lastcall/lastcall"
	root   = "../.."
	// testKit is public, but only for users' tests.
	testKit = module + "/task/tasktest"
)

// layout lists the layers from the top. Nothing depends on a layer above its own.
// Internal packages that are not listed are plumbing, and count as part of whoever imports them.
var layout = [][]string{
	{"cmd/lastcall"},
	{"internal/cli"},
	{"internal/assemble", "internal/config", "internal/database", "internal/destination", "internal/drill", "internal/winsw"},
	{"host", "admin"},
	{"sqltable/pgxtable"},
	{"sqltable", "jetstream"},
	{"httpdrain", "grpcdrain", "program", "oteltask"},
	{"task/tasktest"},
	{"task", "pool"},
	{"."},
}

// testOnly lists what must not reach a user's binary, with the packages under each.
var testOnly = []string{
	"testing",
	"net/http/httptest",
	"github.com/rogpeppe/go-internal",
	"go.uber.org/goleak",
	"pgregory.net/rapid",
	"github.com/twmb/franz-go/pkg/kfake",
	module + "/internal/brokertest",
	module + "/internal/faulttest",
	module + "/internal/spydriver",
	module + "/internal/testenv",
	module + "/internal/typewalk",
	testKit,
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layout, func(layer []string) bool {
		return slices.ContainsFunc(layer, func(dir string) bool { return path.Join(module, dir) == pkg })
	})
}

func within(pkg, parent string) bool { return pkg == parent || strings.HasPrefix(pkg, parent+"/") }

// eachPackage calls check for each package in the layout with all that it depends on, on any system.
func eachPackage(t *testing.T, check func(pkg string, deps []string)) {
	t.Parallel()
	deps := map[string][]string{}
	for _, system := range []string{"linux", "windows", "darwin"} {
		cmd := exec.Command("go", "list", "-buildvcs=false", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
		cmd.Dir, cmd.Env, cmd.Stderr = root, append(os.Environ(), "GOOS="+system), t.Output()
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("go list for %s: %v", system, err)
		}
		for line := range strings.Lines(string(out)) {
			fields := strings.Fields(line)
			deps[fields[0]] = append(deps[fields[0]], fields[1:]...)
		}
	}
	if len(deps[module]) == 0 {
		t.Fatalf("go list did not find %s", module)
	}
	for pkg, all := range deps {
		if layerOf(pkg) >= 0 {
			slices.Sort(all)
			check(pkg, slices.Compact(all))
		} else if !strings.Contains(pkg, "/internal/") && !within(pkg, module+"/examples") {
			t.Errorf("%s is public but has no place in the layout", pkg)
		}
	}
}

func TestImportsPointDownTheLayout(t *testing.T) {
	eachPackage(t, func(pkg string, deps []string) {
		for _, dep := range deps {
			if layer := layerOf(dep); layer >= 0 && layer < layerOf(pkg) {
				t.Errorf("%s depends on %s, which is above it", pkg, dep)
			}
		}
	})
}

func TestTheCoreNeedsOnlyTheStandardLibrary(t *testing.T) {
	eachPackage(t, func(pkg string, deps []string) {
		if layerOf(pkg) < layerOf(testKit) {
			return
		}
		for _, dep := range deps {
			if host, _, _ := strings.Cut(dep, "/"); strings.Contains(host, ".") && !within(dep, module) {
				t.Errorf("%s depends on %s", pkg, dep)
			}
		}
	})
}

func TestSQLTableLinksNoDriver(t *testing.T) {
	drivers := []string{"github.com/jackc", "github.com/go-sql-driver", "modernc.org"}
	eachPackage(t, func(pkg string, deps []string) {
		for _, dep := range deps {
			if pkg == module+"/sqltable" && slices.ContainsFunc(drivers, func(driver string) bool { return within(dep, driver) }) {
				t.Errorf("%s depends on %s", pkg, dep)
			}
		}
	})
}

func TestNoTestLibraryReachesAUsersBinary(t *testing.T) {
	eachPackage(t, func(pkg string, deps []string) {
		for _, dep := range deps {
			if pkg != testKit && slices.ContainsFunc(testOnly, func(library string) bool { return within(dep, library) }) {
				t.Errorf("%s depends on %s", pkg, dep)
			}
		}
	})
}
