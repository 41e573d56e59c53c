//go:build !linux

package proc

import "context"

// Reap does nothing: only on Linux is a program run as PID 1.
func Reap(context.Context) {}
