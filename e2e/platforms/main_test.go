//go:build linux

package platforms

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestMain(m *testing.M) {
	process.Main(m, 8, map[string]func(){
		"gated":      gatedRole,
		"slow-setup": slowSetupRole,
		"crashing":   crashingRole,
		"server":     serverRole,
		"init":       initRole,
	})
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return string(text)
}

func readReport(t *testing.T, path string) (report lastcall.Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(readFile(path)), &report); err != nil {
		t.Fatal(err)
	}
	return report
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

// behind puts a wrapper such as unshare in front of cmd.
func behind(cmd *exec.Cmd, wrapper ...string) *exec.Cmd {
	wrapped := exec.Command(wrapper[0], append(wrapper[1:], cmd.Args...)...)
	wrapped.Env = cmd.Env
	return wrapped
}

func waitUntilGone(t *testing.T, pid string) {
	t.Helper()
	testenv.Eventually(t, "process "+pid+" to end", func() bool {
		stat := readFile("/proc", pid, "stat")
		return stat == "" || strings.Contains(stat, ") Z ")
	})
}

// awaitFile lets a role wait for the test, which creates the file in the folder os.Args[1].
func awaitFile(ctx context.Context, name string) error {
	fmt.Println("waiting for", name)
	for ctx.Err() == nil {
		if _, err := os.Stat(filepath.Join(os.Args[1], name)); err == nil {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return ctx.Err()
}
