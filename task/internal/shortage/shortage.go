// Package shortage recognises errors that come from this process running out of something, and so say nothing of the item.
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
)

// spareFiles is how many more files a process that is not short of them can open. It is more than one,
// because the call that failed has since closed its own.
const spareFiles = 8

// Explain returns nil unless err comes from a shortage. Then it returns err with the cause in front.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	if lacking := whatIsLacking(err); lacking != "" {
		return fmt.Errorf("this process is short of %s: %w", lacking, err)
	}
	return nil
}

func whatIsLacking(err error) string {
	const files = "file descriptors (raise the limit on open files, or use fewer workers)"
	switch {
	case isOutOfFiles(err):
		return files
	case errors.Is(err, syscall.ENOBUFS):
		return "network buffers"
	case failedToFork(err):
		return "memory or processes"
	case mayHideTheCause(err) && (namesOpenFiles(err) || !canOpenFiles()):
		return files
	}
	return ""
}

func isOutOfFiles(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

func failedToFork(err error) bool {
	return isExec(err) && (errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.ENOMEM))
}

func isExec(err error) bool {
	path, ok := errors.AsType[*fs.PathError](err)
	return ok && path.Op == "fork/exec"
}

// mayHideTheCause is true of name look-ups and of starting programs. Both open files of their own,
// and may report "not found" when they cannot.
func mayHideTheCause(err error) bool {
	_, lookUp := errors.AsType[*net.DNSError](err)
	_, search := errors.AsType[*exec.Error](err)
	return lookUp || search || isExec(err)
}

// namesOpenFiles reads the text of a failed look-up, which keeps no more than the text of its cause.
func namesOpenFiles(err error) bool {
	lookUp, ok := errors.AsType[*net.DNSError](err)
	return ok && strings.Contains(lookUp.Err, syscall.EMFILE.Error())
}

func canOpenFiles() bool {
	for range spareFiles {
		file, err := os.Open(os.DevNull)
		if err != nil {
			return !isOutOfFiles(err)
		}
		defer file.Close()
	}
	return true
}
