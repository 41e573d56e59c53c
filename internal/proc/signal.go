package proc

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
)

// ParseSignal returns the signal with a name such as INT, SIGTERM or quit, if
// this platform can send it to a child.
func ParseSignal(name string) (syscall.Signal, error) {
	if sig, ok := signals[strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(name)), "SIG")]; ok {
		return sig, nil
	}
	return 0, fmt.Errorf("%q is not a signal that can be sent here: use one of %s",
		name, strings.Join(slices.Sorted(maps.Keys(signals)), ", "))
}

// SignalName returns a name such as SIGTERM.
func SignalName(sig syscall.Signal) string {
	for name, known := range signals {
		if known == sig {
			return "SIG" + name
		}
	}
	return fmt.Sprintf("%d (%v)", int(sig), sig)
}
