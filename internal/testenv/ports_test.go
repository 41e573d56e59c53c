package testenv_test

import (
	"testing"

	"github.com/lastcall/lastcall/internal/testenv"
)

func TestNoPortIsGivenTwice(t *testing.T) {
	given := map[int]bool{}
	for range 500 { // by chance alone, six pairs of these would be the same
		port := testenv.FreePort(t)
		if given[port] {
			t.Fatalf("port %d was given twice", port)
		}
		given[port] = true
	}
}
