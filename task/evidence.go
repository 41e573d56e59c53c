package task

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/lastcall/lastcall/task/internal/health"
)

// evidenceOf returns what a handler's error says about the destination, and the wait that it asks for.
func evidenceOf(err error) (kind health.Kind, told time.Duration) {
	if limit, ok := errors.AsType[rateLimitError](err); ok {
		return health.Refused, limit.after
	}
	if retry, ok := errors.AsType[retryError](err); ok {
		told = retry.after
	}
	if has[unavailableError](err) || failedToConnect(err) || timedOut(err) {
		return health.Unreachable, told
	}
	return health.Unclear, told
}

func failedToConnect(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial" || has[*net.DNSError](err)
}

func timedOut(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout() || errors.Is(err, context.DeadlineExceeded)
}
