package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Find reports why the executable name could not be started in the folder dir,
// or nil if it could. A bare name is looked up in PATH, and a relative path
// starts at dir. The error gives the cause and the fix.
func Find(name, dir string) error {
	if name == "" {
		return errors.New("the command is empty: give the executable, then its arguments")
	}
	if dir != "" {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return fmt.Errorf("cannot run %q in %s: there is no such folder, or it cannot be read", name, dir)
		}
	}
	bare := filepath.Base(name) == name
	path := name
	if !bare && !filepath.IsAbs(name) {
		path = inFolder(dir, name)
	}
	_, err := exec.LookPath(path)
	switch {
	case err == nil:
		return nil
	case bare:
		if _, err := exec.LookPath(inFolder(dir, name)); err == nil {
			return fmt.Errorf("%q is not in PATH: write ./%s to run the one in the working folder", name, name)
		}
		return fmt.Errorf("%q is not in PATH: install it, or give its full path (each argument is a list item of its own)", name)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s is not executable: check its permissions (chmod +x)", path)
	case errors.Is(err, syscall.EISDIR):
		return fmt.Errorf("%s is a folder: give the executable in it", path)
	default:
		return fmt.Errorf("%s does not exist: check the path", path)
	}
}

func inFolder(dir, name string) string {
	path := filepath.Join(dir, name)
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// explain rewords a failure to start: the system's own errors blame the
// executable for a missing folder or interpreter.
func explain(cmd *exec.Cmd, err error) error {
	name := cmd.Path
	if cause := Find(name, cmd.Dir); cause != nil {
		return cause
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOEXEC) {
		return fmt.Errorf("cannot run %s: a script needs a #! line that names an installed interpreter and ends in LF, not CRLF: %w", name, err)
	}
	return fmt.Errorf("cannot run %s: %w", name, err)
}
