//go:build unix

package deploy

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/config"
)

func TestFilesThatTheAccountCannotUseAreFaults(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another account")
	}
	dir := t.TempDir()
	write(t, dir, ".env", "")
	write(t, dir, "private", "#!/bin/sh\n")
	f, err := config.Load(write(t, dir, "lastcall.yaml", `database: sqlite:app.db
env_file: .env
log: {file: logs/lastcall.log}
on_stop: [{name: a, command: [./private]}, {name: b, command: [/bin/sh]}]
`))
	if err != nil {
		t.Fatal(err)
	}
	want := func(name string, keys ...string) {
		t.Helper()
		var got []string
		for _, fault := range Denied(f, name) {
			got = append(got, fault.Key)
			if !strings.Contains(fault.Problem, "the account nobody cannot") {
				t.Errorf("got %v", fault)
			}
		}
		if !slices.Equal(got, keys) {
			t.Errorf("%s: got faults in %q, want %q", name, got, keys)
		}
	}
	open := func(mode os.FileMode, paths ...string) {
		for _, path := range paths {
			err = errors.Join(err, os.Chmod(path, mode))
		}
		if err != nil {
			t.Fatal(err)
		}
	}

	want("root")
	open(0o644, f.Path)
	open(0o700, dir)
	want("nobody", "") // the config itself, behind a closed folder
	open(0o755, dir, filepath.Dir(dir))
	want("nobody", "env_file", "log.file", "database", "on_stop[0].command")
	open(0o777, dir, f.EnvFile, filepath.Join(dir, "private"))
	want("nobody")
}
