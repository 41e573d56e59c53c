// Package oteltask traces the calls of a task's handler with OpenTelemetry.
//
// Each call is a span named "process TASK", of kind consumer, as the semantic conventions for
// messaging describe it. The handler's context carries the span, so instrumented clients continue the trace.
//
// If [task.Config.Traceparent] gives an item's trace context, the span is a child of the producer's.
// A batch of several items cannot have them all as its parent, so its span has a link to each.
package oteltask

import (
	"context"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/lastcall/lastcall/internal/traceparent"
	"github.com/lastcall/lastcall/task"
)

const scopeName = "github.com/lastcall/lastcall/oteltask"

// Config holds the middleware's options. The zero value is useful.
type Config struct {
	// TracerProvider makes the spans. The default is the global one.
	TracerProvider trace.TracerProvider
}

// Middleware returns middleware that makes a span of each call. One value can serve many tasks.
func Middleware(cfg Config) task.Middleware {
	if cfg.TracerProvider == nil {
		cfg.TracerProvider = otel.GetTracerProvider()
	}
	tracer := cfg.TracerProvider.Tracer(scopeName)
	return func(ctx context.Context, call task.Call, next func(context.Context) error) error {
		ctx, span := start(ctx, tracer, call)
		defer span.End()
		err := next(ctx)
		if span.IsRecording() {
			conclude(span, err)
		}
		return err
	}
}

// start ignores any span in ctx: that is the app's own, and would make one endless trace of all its items.
func start(ctx context.Context, tracer trace.Tracer, call task.Call) (context.Context, trace.Span) {
	attrs := []attribute.KeyValue{
		attribute.String("messaging.system", "lastcall"),
		attribute.String("messaging.operation.name", "process"),
		attribute.String("messaging.operation.type", "process"),
		text("messaging.destination.name", call.Task),
	}
	var parent trace.SpanContext
	var links []trace.Link
	if len(call.Items) == 1 {
		parent = traceparent.Parse(call.Items[0].Traceparent)
		attrs = append(attrs, describe(call.Items[0])...)
	} else {
		attrs = append(attrs, attribute.Int("messaging.batch.message_count", len(call.Items)))
		for _, item := range call.Items {
			if producer := traceparent.Parse(item.Traceparent); producer.IsValid() {
				links = append(links, trace.Link{SpanContext: producer, Attributes: describe(item)})
			}
		}
	}
	return tracer.Start(trace.ContextWithSpanContext(ctx, parent), "process "+validText(call.Task), //nolint:spancheck // the caller ends it
		trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(attrs...), trace.WithLinks(links...))
}

func describe(item task.CallItem) []attribute.KeyValue {
	return []attribute.KeyValue{
		text("messaging.message.id", item.ID),
		text("lastcall.key", item.Key),
		attribute.Int("lastcall.attempt", item.Attempt),
	}
}

// conclude marks a failure as an error. An item that is handed back has not failed.
func conclude(span trace.Span, err error) {
	outcome := task.OutcomeOf(err)
	span.SetAttributes(attribute.String("lastcall.outcome", outcomeNames[outcome]))
	if outcome == task.Retry || outcome == task.Dead {
		span.SetAttributes(attribute.String("error.type", outcomeNames[outcome]))
		span.SetStatus(codes.Error, validText(fmt.Sprint(err))) // fmt survives an Error method that panics
	}
}

// outcomeNames are those of the metrics' outcome label.
var outcomeNames = map[task.Outcome]string{task.Done: "done", task.Retry: "retried", task.Dead: "dead", task.HandedBack: "handed_back"}

func text(key, value string) attribute.KeyValue { return attribute.String(key, validText(value)) }

// validText keeps one key or error that is not UTF-8 from spoiling a whole export, which OTLP could not encode.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
