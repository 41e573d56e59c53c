//go:build unix

package dbserver

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// quietPort returns a free port below the range that the system hands out, so
// that no other socket is given it while the server is down.
func quietPort(t testing.TB) int {
	t.Helper()
	for range 100 {
		port := 20000 + rand.IntN(12000)
		if l, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			_ = l.Close()
			return port
		}
	}
	t.Fatal("no free port from 20000 to 32000")
	return 0
}
