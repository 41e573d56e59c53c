// Package deploy looks at a config from where it will run: under a service
// manager, which has none of a shell's variables, or in a Kubernetes pod.
package deploy

import (
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/proc"
)

// An Environment holds the NAME=value entries that a service starts with.
type Environment []string

// Lookup is [os.LookupEnv] for e.
func (e Environment) Lookup(name string) (string, bool) {
	for _, entry := range e {
		key, value, _ := strings.Cut(entry, "=")
		if key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value, true
		}
	}
	return "", false
}

// SystemdEnvironment is what systemd.exec(5) promises a unit that runs as account.
func SystemdEnvironment(account string) Environment {
	env := Environment{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	if account != "" {
		env = append(env, "USER="+account, "LOGNAME="+account)
		if u, err := user.Lookup(account); err == nil {
			env = append(env, "HOME="+u.HomeDir)
		}
	}
	return env
}

// Load reads a config as a service with env will, and finds what it would lack.
func Load(path string, env Environment) (*config.File, error) {
	f, err := config.LoadWith(path, env.Lookup)
	faults, _ := errors.AsType[config.Faults](err)
	if f == nil {
		return nil, err
	}
	missing := Missing(f, env)
	// The loader's own advice, to set the variable in the environment, does not work here.
	faults = slices.DeleteFunc(faults, func(fault config.Fault) bool {
		return slices.ContainsFunc(missing, func(m config.Fault) bool { return m.Key == fault.Key })
	})
	return f, append(faults, missing...).Err()
}

// Missing returns the variables and executables that f uses and that a service
// with env will not have.
func Missing(f *config.File, env Environment) config.Faults {
	var faults config.Faults
	for _, v := range f.Variables {
		if _, has := env.Lookup(v.Name); has || v.InEnvFile {
			continue
		}
		// With a default it would start, but not as it does from this shell: an
		// optional token, say, would silently be empty.
		if v.Required || os.Getenv(v.Name) != "" {
			faults = append(faults, f.Fault(v.Key, "the service will not have the variable %s, as it does not inherit this shell's; put it in env_file", v.Name))
		}
	}
	path, _ := env.Lookup("PATH")
	for _, c := range commandsOf(f) {
		if slices.ContainsFunc(faults, func(fault config.Fault) bool { return strings.HasPrefix(fault.Key, c.key) }) {
			continue
		}
		if !c.bare() {
			if err := proc.Find(c.executable, c.dir); err != nil {
				faults = append(faults, f.Fault(c.key, "%v", err))
			}
		} else if !inPath(c.executable, path) {
			faults = append(faults, f.Fault(c.key, "%q is not in the service's PATH, which is not this shell's; give its full path", c.executable))
		}
	}
	return faults
}

func inPath(name, path string) bool {
	return slices.ContainsFunc(filepath.SplitList(path), func(dir string) bool {
		return filepath.IsAbs(dir) && proc.Find(filepath.Join(dir, name), "") == nil
	})
}
