package process

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/lastcall/lastcall/internal/released"
	"github.com/lastcall/lastcall/internal/testenv"
)

// Root returns the folder of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Lastcall returns the path of the lastcall command, built from this checkout.
func Lastcall(t testing.TB) string {
	t.Helper()
	return Build(t, "cmd/lastcall")
}

// Released returns the path of the lastcall command of the last release. It needs the repository's history.
func Released(t testing.TB) string {
	t.Helper()
	return buildOnce(t, filepath.Join(ReleasedTree(t), "cmd", "lastcall"), nil)
}

// ReleasedTree returns a folder with the files of the last release, which must not be written to.
func ReleasedTree(t testing.TB) string {
	t.Helper()
	tree, err := released.Tree(t.Context(), released.Commit)
	if errors.Is(err, released.ErrNoHistory) {
		testenv.Missing(t, "cannot find the last release: %v", err)
	} else if err != nil {
		t.Fatal(err)
	}
	return tree
}

var builds sync.Map // the output's path → func() error, run once

// Build compiles the main package in dir, a path from [Root] such as
// "e2e/servers/testdata/echo", and returns the program's path. env adds to the
// build's environment, as in "GOOS=windows".
//
// Programs stay in e2e/.bin, where go build finds them up to date, so only the
// first test package to ask for one pays for the link.
func Build(t testing.TB, dir string, env ...string) string {
	t.Helper()
	return buildOnce(t, filepath.Join(Root(), dir), env)
}

func buildOnce(t testing.TB, dir string, env []string) string {
	t.Helper()
	variant := sha256.Sum256(fmt.Append(nil, dir, env))
	out := filepath.Join(Root(), "e2e", ".bin", fmt.Sprintf("%x", variant[:4]), filepath.Base(dir))
	if runtime.GOOS == "windows" || slices.Contains(env, "GOOS=windows") {
		out += ".exe"
	}
	once, _ := builds.LoadOrStore(out, sync.OnceValue(func() error { return build(dir, out, env) }))
	if err := once.(func() error)(); err != nil {
		t.Fatalf("building %s: %v", dir, err)
	}
	return out
}

func build(dir, out string, env []string) error {
	if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
		return err
	}
	unlock, err := lockedfile.MutexAt(out + ".lock").Lock()
	if err != nil {
		return err
	}
	defer unlock()
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", out, ".")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	if text, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, strings.TrimSpace(string(text)))
	}
	return nil
}

// WriteFile writes text to a file in a fresh temporary folder and returns its path.
func WriteFile(t testing.TB, name, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// StartLastcall starts the lastcall command with args.
func StartLastcall(t testing.TB, args ...string) *Process {
	t.Helper()
	return Start(t, exec.Command(Lastcall(t), args...))
}
