package sqltable_test

import (
	"flag"
	"os"
	"testing"
)

// The parallel tests mostly wait for a stall or a lease, so more of them run at a time than there are processors.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the command line is parsed later, and wins
	os.Exit(m.Run())
}
