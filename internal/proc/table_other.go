//go:build unix && !linux && !darwin

package proc

import "syscall"

func dieWithParent(*syscall.SysProcAttr) {}

// processTable is empty here: groups are signalled, but cannot be listed.
func processTable() []entry { return nil }
