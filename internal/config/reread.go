package config

import (
	"maps"
	"os"
	"slices"
)

// Reread is Load for a file that is in use. What f has exported does not count as the
// real environment, which would win over a new value in env_file.
func (f *File) Reread() (*File, error) {
	return LoadWith(f.Path, f.inherited)
}

// inherited is os.LookupEnv without the variables that f has exported.
func (f *File) inherited(name string) (string, bool) {
	if f.exported[name] {
		return "", false
	}
	return os.LookupEnv(name)
}

// Export puts LASTCALL_DIR and env_file's variables into this process's
// environment, for child programs and for drivers that read PGPASSWORD and the
// like. Variables that are already set stay as they are.
func (f *File) Export() error { return f.ExportInsteadOf(&File{}) }

// ExportInsteadOf is Export in a process where old has been exported. It takes old's variables back.
func (f *File) ExportInsteadOf(old *File) error {
	f.exported = map[string]bool{}
	for name := range f.env {
		if _, set := old.inherited(name); !set {
			f.exported[name] = true
		}
	}
	for name := range old.exported {
		if !f.exported[name] {
			_ = os.Unsetenv(name) // It has been set, so its name is sound.
		}
	}
	for name := range f.exported {
		if err := os.Setenv(name, f.env[name]); err != nil {
			return Faults{f.Fault("env_file", "cannot set %s: %v", name, err)}
		}
	}
	return os.Setenv(dirVariable, f.Dir)
}

// ChangedVariables names, in order, the variables that ExportInsteadOf(old) would set, change or unset.
func (f *File) ChangedVariables(old *File) []string {
	changed := map[string]bool{}
	for _, env := range []map[string]string{f.env, old.env} {
		for name := range env {
			if _, set := old.inherited(name); !set && f.env[name] != old.env[name] {
				changed[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(changed))
}
