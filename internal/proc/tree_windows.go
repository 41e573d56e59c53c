package proc

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// sharesConsole is false because each tree has a console of its own.
const sharesConsole = false

// killedCode is the exit code of a killed tree: what Unix shells report for SIGKILL.
const killedCode = 128 + 9

var signals = map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}

// byConsoleEvent recognises an exit caused by Ctrl+C: the system's code or the JVM's.
func byConsoleEvent(e Exit, sig syscall.Signal) bool {
	return (sig == syscall.SIGINT || sig == syscall.SIGTERM) &&
		(uint32(e.Code) == uint32(windows.STATUS_CONTROL_C_EXIT) || e.Code == 128+int(syscall.SIGINT))
}

var ntResumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// A tree is a Job Object that kills its processes when its handle is closed.
type tree struct {
	mu  sync.Mutex
	job windows.Handle // 0 once closed
}

func startTree(cmd *exec.Cmd) (*tree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("create a job object: %w", err)
	}
	t := &tree{job: job}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	// Suspended, so that it cannot start anything before it is in the job.
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW
	if err := cmd.Start(); err != nil {
		t.close()
		return nil, err
	}
	if err := t.adopt(uint32(cmd.Process.Pid)); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		t.close()
		return nil, fmt.Errorf("put it in a job object: %w", err)
	}
	return t, nil
}

// adopt puts a suspended process in the job and lets it run.
func (t *tree) adopt(pid uint32) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(t.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE|windows.PROCESS_SUSPEND_RESUME, false, pid)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process)
	if err := windows.AssignProcessToJobObject(t.job, process); err != nil {
		return err
	}
	if status, _, _ := ntResumeProcess.Call(uintptr(process)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

func (t *tree) signalRoot(sig syscall.Signal) error { return t.signal(sig) }

func (t *tree) signal(sig syscall.Signal) error {
	switch sig {
	case syscall.SIGINT, syscall.SIGTERM:
		return sendCtrlC(t.members())
	case syscall.SIGKILL:
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.job == 0 {
			return nil
		}
		return windows.TerminateJobObject(t.job, killedCode)
	}
	return fmt.Errorf("signal %s cannot be sent on Windows", SignalName(sig))
}

func (t *tree) members() []Member {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.job == 0 {
		return nil
	}
	list := new(struct { // JOBOBJECT_BASIC_PROCESS_ID_LIST
		assigned, listed uint32
		ids              [1024]uintptr
	})
	// A longer list is cut short, with an error that changes nothing here.
	_ = windows.QueryInformationJobObject(t.job, windows.JobObjectBasicProcessIdList,
		uintptr(unsafe.Pointer(list)), uint32(unsafe.Sizeof(*list)), nil)
	var members []Member
	for _, pid := range list.ids[:min(int(list.listed), len(list.ids))] {
		// The console's own host ends with its last client.
		if name := imageName(uint32(pid)); name != "" && name != "conhost.exe" {
			members = append(members, Member{PID: int(pid), Name: name})
		}
	}
	return members
}

// imageName returns the name of a process's executable, or "" if it has ended.
func imageName(pid uint32) string {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, pid)
	if err != nil {
		return ""
	}
	defer windows.CloseHandle(process)
	buf := make([]uint16, windows.MAX_LONG_PATH)
	size := uint32(len(buf))
	if windows.QueryFullProcessImageName(process, 0, &buf[0], &size) != nil {
		return ""
	}
	return filepath.Base(windows.UTF16ToString(buf[:size]))
}

func (t *tree) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = windows.TerminateJobObject(t.job, killedCode)
	_ = windows.CloseHandle(t.job)
	t.job = 0
}
