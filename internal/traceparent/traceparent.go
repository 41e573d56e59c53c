// Package traceparent reads and writes the trace context of W3C Trace Context, version 00.
package traceparent

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Header is the name under which the value travels.
const Header = "traceparent"

// Parse returns the span that text names. As the standard asks, a faulty text is the same as none:
// the result is then not valid. Spaces around it, as from a CHAR column, are no fault.
func Parse(text string) trace.SpanContext {
	if text == "" {
		return trace.SpanContext{}
	}
	carrier := propagation.MapCarrier{Header: strings.TrimSpace(text)}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// Format returns the text for span, or "" if it is not valid.
func Format(span trace.SpanContext) string {
	if !span.IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(trace.ContextWithSpanContext(context.Background(), span), carrier)
	return carrier[Header]
}
