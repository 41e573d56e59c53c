// Package version names the build of the running program.
package version

import "runtime/debug"

// release is set by release builds, with -ldflags -X.
var release string

// Current returns the program's version. It falls back on what the go command recorded.
func Current() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
