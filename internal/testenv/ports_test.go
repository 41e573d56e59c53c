package testenv_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/lastcall/lastcall/internal/testenv"
)

func TestAPortIsFreeThoughOtherTestsStartPrograms(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var starters sync.WaitGroup
	defer starters.Wait()
	defer stop()
	for range 4 {
		starters.Go(func() {
			for ctx.Err() == nil {
				_ = exec.Command(os.Args[0] + ".missing").Run() // it fails only after the fork
			}
		})
	}
	for range 300 {
		addr := testenv.FreeAddr(t)
		if conn, err := net.Dial("tcp", addr); err == nil {
			_ = conn.Close()
			t.Fatalf("something listens on %s", addr)
		}
	}
}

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
