package destination

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/lastcall/lastcall/internal/traceparent"
)

// traceHeader is the header in which a sender passes on a delivery's traceparent.
const traceHeader = traceparent.Header

// onwardTrace returns the traceparent to send for an item that came with the producer's, which may be "".
// That is the span of the call, if there is one. But the span of a batch is in a trace of its own, and
// an item that is sent alone stays in its producer's.
func onwardTrace(ctx context.Context, producer string) string {
	own, theirs := trace.SpanContextFromContext(ctx), traceparent.Parse(producer)
	if theirs.IsValid() && theirs.TraceID() != own.TraceID() {
		return traceparent.Format(theirs)
	}
	return traceparent.Format(own)
}
