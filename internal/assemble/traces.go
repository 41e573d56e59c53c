package assemble

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/oteltask"
	"github.com/lastcall/lastcall/task"
)

// flushTimeout is all that a collector can add to a stop.
const flushTimeout = 500 * time.Millisecond

// traces makes a span of each call, and is the service that exports them. The OTEL_ variables configure it.
type traces struct{ provider *sdktrace.TracerProvider }

// planTraces returns nil if traces are off. It starts nothing.
func planTraces(file *config.File, faults *planFaults) *traces {
	off := strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true") || strings.EqualFold(variable("OTEL_TRACES_EXPORTER"), "none")
	if !file.Traces || off {
		return nil
	}
	faults.add("traces", checkExporterVariables())
	// What the environment says comes last, and wins. A faulty attribute there is left out.
	identity, _ := resource.New(context.Background(),
		resource.WithAttributes(attribute.String("service.name", "lastcall")), resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	return &traces{sdktrace.NewTracerProvider(sdktrace.WithResource(identity))}
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// exporterVariable returns the variable for traces if that is set, and else the one for all signals.
func exporterVariable(setting string) (name, value string) {
	if name = "OTEL_EXPORTER_OTLP_TRACES_" + setting; variable(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + setting
	}
	return name, variable(name)
}

// checkExporterVariables refuses what the exporter would pass over, to send the spans somewhere else or in vain.
func checkExporterVariables() error {
	if exporter := variable("OTEL_TRACES_EXPORTER"); exporter != "" && !strings.EqualFold(exporter, "otlp") {
		return fmt.Errorf("OTEL_TRACES_EXPORTER is %q; set it to otlp or none", exporter)
	}
	if name, protocol := exporterVariable("PROTOCOL"); protocol != "" && protocol != "http/protobuf" && protocol != "http/json" {
		return fmt.Errorf("%s is %q, but spans go over HTTP; set it to http/protobuf, and use the collector's HTTP port, usually 4318", name, protocol)
	}
	if name, endpoint := exporterVariable("ENDPOINT"); endpoint != "" {
		if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return fmt.Errorf("%s is not a URL; write it like http://collector:4318", name)
		}
	}
	return nil
}

func (t *traces) middleware() []task.Middleware {
	if t == nil {
		return nil
	}
	return []task.Middleware{oteltask.Middleware(oteltask.Config{TracerProvider: t.provider})}
}

func (*traces) Name() string { return "(traces)" }

// Run exports in the background, from a bounded queue that drops spans when it is full.
func (t *traces) Run(ctx context.Context) error {
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return err
	}
	logger := lastcall.Logger(ctx)
	t.provider.RegisterSpanProcessor(sdktrace.NewBatchSpanProcessor(&loggedExporter{SpanExporter: exporter, logger: logger}))
	lastcall.Ready(ctx)
	<-ctx.Done()

	flush, cancel := context.WithTimeout(lastcall.Finishing(ctx), flushTimeout)
	defer cancel()
	if err := t.provider.Shutdown(flush); err != nil {
		logger.Warn("the collector did not take the last spans in time", "error", err)
	}
	return nil
}

// A loggedExporter says when exports begin to fail and when they work again. The SDK would print each
// failure to standard error.
type loggedExporter struct {
	sdktrace.SpanExporter
	logger  *slog.Logger
	failing atomic.Bool
}

func (e *loggedExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	switch failed := e.failing.Swap(err != nil); {
	case err != nil && !failed:
		e.logger.Warn("spans are being dropped; work goes on", "error", err)
	case err == nil && failed:
		e.logger.Info("spans are exported again")
	}
	return nil
}
