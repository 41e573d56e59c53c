//go:build unix

package shortage

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

var noSuchHost = &net.OpError{Op: "dial", Err: &net.DNSError{Err: "no such host", IsNotFound: true}}

func TestExplain(t *testing.T) {
	for _, c := range []struct {
		err  error
		want string
	}{
		{&net.OpError{Op: "dial", Err: os.NewSyscallError("socket", syscall.EMFILE)}, "file descriptors"},
		{fmt.Errorf("saving: %w", syscall.ENFILE), "file descriptors"},
		{&net.DNSError{Err: "dial udp: socket: too many open files"}, "file descriptors"},
		{syscall.ENOBUFS, "network buffers"},
		{&fs.PathError{Op: "fork/exec", Err: syscall.EAGAIN}, "processes"},
		{&fs.PathError{Op: "read", Err: syscall.EAGAIN}, ""},
		{&fs.PathError{Op: "fork/exec", Err: syscall.ENOENT}, ""},
		{errors.New("the receiver answered 500: too many open files"), ""},
		{noSuchHost, ""},
		{nil, ""},
	} {
		got := Explain(c.err)
		if (got == nil) != (c.want == "") || got != nil && (!strings.Contains(got.Error(), c.want) || !errors.Is(got, c.err)) {
			t.Errorf("Explain(%v) = %v, want %q", c.err, got, c.want)
		}
	}
}

func TestAShortageIsFoundBehindANotFound(t *testing.T) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	low := limit
	low.Cur = spareFiles
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &low); err != nil {
		t.Fatal(err)
	}
	defer syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
	for _, err := range []error{noSuchHost, &exec.Error{Name: "convert", Err: exec.ErrNotFound}} {
		if Explain(err) == nil {
			t.Errorf("%v is taken at its word", err)
		}
	}
	if got := Explain(errors.New("refused")); got != nil {
		t.Errorf("an unrelated error became %v", got)
	}
}
