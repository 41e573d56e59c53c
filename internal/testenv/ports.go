package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// The system takes the ports of outgoing connections, and of listeners on port 0, from above this range.
const (
	firstPort = 12_000
	portCount = 20_000
)

// FreePort returns a loopback TCP port on which nothing listens, and that no other test is given until this one ends.
func FreePort(t testing.TB) int {
	t.Helper()
	var err error
	for range 100 {
		port := firstPort + rand.IntN(portCount)
		if err = reserve(t, port); err == nil {
			return port
		}
	}
	t.Fatalf("no free port: %v", err)
	return 0
}

// FreeAddr is [FreePort] in the form "127.0.0.1:port".
func FreeAddr(t testing.TB) string {
	t.Helper()
	return loopback(FreePort(t))
}

// reserve holds the UDP port of the same number, which is a lock that the tests of every process see.
func reserve(t testing.TB, port int) error {
	lock, err := net.ListenPacket("udp", loopback(port))
	if err != nil {
		return err
	}
	t.Cleanup(func() { _ = lock.Close() })
	listener, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return err
	}
	if err := listener.Close(); err != nil {
		return err
	}
	// A program that another test is starting has a copy of the listener until its exec.
	Eventually(t, "the port to close", func() bool {
		conn, err := net.Dial("tcp", loopback(port))
		if err == nil {
			_ = conn.Close()
		}
		return err != nil
	})
	return nil
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
