//go:build unix

package release

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// binFolder returns a folder that outlives the test, so that go finds its programs up to date the next time.
func binFolder(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(process.Root(), "e2e", ".bin", t.Name())
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

// goWithReleased runs go in this checkout, where it also sees the released files that match, under the folder released/.
// That folder is not on the disk, so the packages must be named one by one.
func goWithReleased(t *testing.T, match func(file string) bool, verb string, flags ...string) {
	t.Helper()
	tree, overlay, packages := process.ReleasedTree(t), map[string]string{}, map[string]bool{}
	err := fs.WalkDir(os.DirFS(tree), ".", func(file string, _ fs.DirEntry, err error) error {
		if err == nil && match(file) {
			overlay[filepath.Join(process.Root(), "released", file)] = filepath.Join(tree, file)
			packages["./"+path.Join("released", path.Dir(file))] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(struct{ Replace map[string]string }{overlay})
	args := append([]string{verb, "-buildvcs=false", "-ldflags=-w", "-overlay", process.WriteFile(t, "overlay.json", string(text))}, flags...)
	for name := range packages {
		args = append(args, name)
	}
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = process.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestTheReleasedProgramsRunOnThisLibrary(t *testing.T) {
	t.Parallel()
	bin := binFolder(t)
	goWithReleased(t, func(file string) bool {
		return strings.HasPrefix(file, "examples/") && strings.HasSuffix(file, ".go")
	}, "build", "-o", bin)

	for name, example := range map[string]struct {
		args      []string
		stopAfter string // empty if it ends by itself
	}{
		"poll":          {stopAfter: "orders handled"},
		"notifications": {stopAfter: "mail to user"},
		"service":       {args: []string{"-addr", testenv.FreeAddr(t), "-every", "10ms"}, stopAfter: "open orders:"},
		"transfers":     {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(filepath.Join(bin, name), example.args...)
			cmd.Dir = t.TempDir()
			p := process.Start(t, cmd)
			if example.stopAfter != "" {
				p.WaitOutput(example.stopAfter)
				p.Signal(syscall.SIGTERM)
			}
			p.WantExit(0)
		})
	}
}

func TestTheReleasedExampleFunctionsPrintTheSame(t *testing.T) {
	t.Parallel()
	bin := binFolder(t)
	goWithReleased(t, func(file string) bool {
		// The example of grpcdrain takes a stand-in server from the tests beside it.
		return path.Base(file) == "example_test.go" || path.Dir(file) == "grpcdrain" && strings.HasSuffix(file, "_test.go")
	}, "test", "-c", "-vet=off", "-o", bin)

	programs, _ := filepath.Glob(filepath.Join(bin, "*.test"))
	passed := 0
	for _, program := range programs {
		// The systemd unit has gained settings on purpose, which docs/upgrading.md lists.
		out, code := run(t, program, "-test.v", "-test.run=^Example", "-test.skip=^ExampleUnit_Systemd$")
		if code != 0 {
			t.Errorf("%s:\n%s", filepath.Base(program), out)
		}
		passed += strings.Count(string(out), "--- PASS: Example")
	}
	if passed == 0 {
		t.Error("no example ran")
	}
}
