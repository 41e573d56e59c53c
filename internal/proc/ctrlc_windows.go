package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// Ctrl+C is the only event that both the JVM and Node take as a request to
// stop; on Ctrl+Break the JVM prints its threads. It can be sent only to the
// sender's own console, and changing consoles would cost this process its
// terminal and its handlers. So a short-lived copy of this executable sends it.

// ctrlCVariable makes this executable the sender. It lists process ids.
const ctrlCVariable = "LASTCALL_SEND_CTRL_C"

func init() {
	if pids := os.Getenv(ctrlCVariable); pids != "" {
		os.Exit(ctrlCMain(strings.Fields(pids)))
	}
}

// ctrlCMain sends Ctrl+C to the first console it finds among the processes.
func ctrlCMain(pids []string) int {
	kernel32 := windows.NewLazySystemDLL("kernel32.dll")
	for _, field := range pids {
		pid, _ := strconv.Atoi(field)
		if attached, _, _ := kernel32.NewProc("AttachConsole").Call(uintptr(pid)); attached == 0 {
			continue
		}
		_, _, _ = kernel32.NewProc("SetConsoleCtrlHandler").Call(0, 1) // ignore it here
		if windows.GenerateConsoleCtrlEvent(windows.CTRL_C_EVENT, 0) == nil {
			return 0
		}
	}
	return 1
}

func sendCtrlC(members []Member) error {
	if len(members) == 0 {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("send Ctrl+C: %w", err)
	}
	var pids []string
	for _, m := range members {
		pids = append(pids, strconv.Itoa(m.PID))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), ctrlCVariable+"="+strings.Join(pids, " "))
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("send Ctrl+C (only a console program can get it): %w", err)
	}
	return nil
}
