//go:build unix

package manual

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// A shell is one bash that lasts for a whole page, so its folder, variables, functions and jobs carry over.
type shell struct {
	t       *testing.T
	bash    *process.Process
	input   io.Writer
	scratch string
	runs    int
}

func newShell(t *testing.T, dir string, env []string) *shell {
	s := &shell{t: t, scratch: t.TempDir()}
	cmd := exec.Command(testenv.Program(t, "bash"), "--norc")
	cmd.Dir, cmd.Env = dir, env
	var err error
	if s.input, err = cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	s.bash = process.Start(t, cmd)
	return s
}

// run returns what script printed, and whether all of its commands succeeded.
// As in bash -e, a command that is tested, as by until or &&, may fail.
func (s *shell) run(script string) (output string, ok bool) {
	s.t.Helper()
	s.runs++
	base := filepath.Join(s.scratch, fmt.Sprint(s.runs))
	const wrapper = "failed=no; trap failed=yes ERR\n{\n%s\n} </dev/null >'%[2]s.out' 2>&1\necho $failed >'%[2]s.failed'\n"
	if _, err := fmt.Fprintf(s.input, wrapper, script, base); err != nil {
		s.t.Fatal(err)
	}
	var failed []byte
	testenv.Eventually(s.t, "the end of "+script, func() bool {
		if s.bash.Exited() {
			s.t.Fatalf("the shell ended at %s", script)
		}
		failed, _ = os.ReadFile(base + ".failed") // it is missing until the script has ended
		return len(failed) > 0
	})
	return read(s.t, base+".out"), string(failed) == "no\n"
}

// dir returns the shell's working folder.
func (s *shell) dir() string {
	output, _ := s.run("pwd")
	return strings.TrimSpace(output)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAFailureInTheMiddleOfAScriptIsNoticed(t *testing.T) {
	t.Parallel()
	s := newShell(t, t.TempDir(), nil)
	if _, ok := s.run("word=kept\nfalse\ntrue"); ok {
		t.Error("the script passed")
	}
	if output, ok := s.run("echo $word"); !ok || output != "kept\n" {
		t.Errorf("the next script printed %q, and ok is %v", output, ok)
	}
}
