//go:build unix

package release

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
)

func TestMain(m *testing.M) { process.Main(m, 8, nil) }

// facts is a set of statements about one version, such as "run has the flag --report".
type facts map[string]bool

func (f facts) add(format string, args ...any) { f[fmt.Sprintf(format, args...)] = true }

// keptIn fails the test for each released fact that no longer holds.
// The samples must be among them, which shows that the facts were gathered at all.
func (f facts) keptIn(t *testing.T, current facts, samples ...string) {
	t.Helper()
	for _, sample := range samples {
		if !f[sample] {
			t.Errorf("the test did not find this in the last release: %s", sample)
		}
	}
	for _, fact := range slices.Sorted(maps.Keys(f)) {
		if !current[fact] {
			t.Errorf("no longer true: %s", fact)
		}
	}
}

// walkJSON calls visit for each value of a document that is neither an object nor an array.
// A path joins names with dots, and has [] for any element of an array.
func walkJSON(t *testing.T, document []byte, visit func(path string, value any)) {
	t.Helper()
	var root any
	if err := json.Unmarshal(document, &root); err != nil {
		t.Fatalf("%v in:\n%s", err, document)
	}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, member := range value {
				walk(path+"."+name, member)
			}
		case []any:
			for _, element := range value {
				walk(path+"[]", element)
			}
		default:
			visit(path, value)
		}
	}
	walk("", root)
}

// addFields adds the name and type of each field of a JSON document.
func (f facts) addFields(t *testing.T, what string, document []byte) {
	t.Helper()
	walkJSON(t, document, func(path string, value any) { f.add("%s has %s, a %T", what, path, value) })
}

// run returns a command's standard output and exit code.
func run(t *testing.T, program string, args ...string) ([]byte, int) {
	t.Helper()
	var out bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdout = &out
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return out.Bytes(), cmd.ProcessState.ExitCode()
}
