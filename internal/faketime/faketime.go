// Package faketime runs tests on the fake clock of testing/synctest.
package faketime

import (
	"runtime"
	"testing"
	"testing/synctest"
)

var raceDetector bool

// Test is [synctest.Test] after [Prepare].
func Test(t *testing.T, test func(*testing.T)) {
	t.Helper()
	Prepare(t)
	synctest.Test(t, test)
}

// Prepare keeps the test on one thread under the race detector. In Go 1.26 a bubble's timers share
// one race context, and the process crashes if two threads fire them at once (golang/go#78156).
func Prepare(t *testing.T) {
	if raceDetector {
		threads := runtime.GOMAXPROCS(1)
		t.Cleanup(func() { runtime.GOMAXPROCS(threads) })
	}
}
