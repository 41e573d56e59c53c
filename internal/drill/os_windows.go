package drill

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// silent reports whether c is open with nothing to read. It blocks for a
// millisecond, and c is of no further use if it reports false.
func silent(c net.Conn) bool {
	_ = c.SetReadDeadline(time.Now().Add(time.Millisecond))
	_, err := c.Read(make([]byte, 1))
	_ = c.SetReadDeadline(time.Time{})
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// shell passes line as it is, because cmd.exe does not follow Go's quoting.
func shell(line string) *exec.Cmd {
	cmd := exec.Command("cmd.exe") //nolint:noctx // proc ends it
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + line + `"`}
	return cmd
}
