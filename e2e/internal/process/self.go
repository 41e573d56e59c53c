package process

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"
)

const roleVariable = "LASTCALL_TEST_ROLE"

// Main is a TestMain. It lets the test binary double as the programs in roles,
// which [Self] starts, and which cost no build of their own.
//
// Tests of real processes mostly wait, so unless -parallel is given it runs
// parallel of them at a time, however few processors there are.
func Main(m *testing.M, parallel int, roles map[string]func()) {
	if name := os.Getenv(roleVariable); name != "" {
		role, ok := roles[name]
		if !ok {
			fmt.Fprintf(os.Stderr, "no role %q was given to process.Main\n", name)
			os.Exit(2)
		}
		role()
		os.Exit(0)
	}
	_ = flag.Set("test.parallel", strconv.Itoa(parallel)) // the command line is parsed later, and wins
	os.Exit(m.Run())
}

// Self returns a command that runs the test binary as one of the roles given to
// [Main]. The role finds args in os.Args[1:].
func Self(t testing.TB, role string, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(self, args...)
	// By default the race detector sleeps for a second before a clean exit.
	cmd.Env = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0")
	return cmd
}
