package scope

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// ErrGoexit stands for user code that ended its goroutine with runtime.Goexit, which Catch cannot stop.
var ErrGoexit = errors.New("the goroutine exited without returning")

// PanicError is a recovered panic. It does not unwrap to its value, so that a
// panic is never taken for a cancellation or for a handler's verdict.
type PanicError struct {
	Value any
	Stack []byte
}

func (p *PanicError) Error() string { return fmt.Sprintf("panic: %v", p.Value) }

// Recovered returns the error for a value that recover has just returned. Call it
// in the deferred function, while the stack still shows where the panic began.
func Recovered(value any) *PanicError { return &PanicError{Value: value, Stack: debug.Stack()} }

// Catch calls fn and returns a panic as a *PanicError.
func Catch(fn func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = Recovered(v)
		}
	}()
	return fn()
}

// PanicStack returns the stack of the panic in err, or "".
func PanicStack(err error) string {
	if p, ok := errors.AsType[*PanicError](err); ok {
		return string(p.Stack)
	}
	return ""
}

// WithPanicStack returns log attributes, with a stack added if err is a panic.
func WithPanicStack(err error, attrs ...any) []any {
	if stack := PanicStack(err); stack != "" {
		attrs = append(attrs, "stack", stack)
	}
	return attrs
}
