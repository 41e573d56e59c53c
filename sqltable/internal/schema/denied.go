package schema

import (
	"errors"

	"github.com/lastcall/lastcall/internal/fault"
)

// ErrDenied matches a fault that is a missing privilege, and so no mismatch between the config and the tables.
var ErrDenied = errors.New("a privilege is missing")

type deniedFault struct{ error }

func (f deniedFault) Unwrap() []error { return []error{f.error, ErrDenied} }

func denied(field, format string, args ...any) error {
	return deniedFault{fault.New(field, format, args...)}
}
