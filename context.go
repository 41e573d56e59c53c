package lastcall

import (
	"context"
	"log/slog"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

// Ready tells the app that the service given ctx can serve. Repeated calls, and calls outside an app, do nothing.
func Ready(ctx context.Context) {
	if sc := scope.Lookup(ctx); sc != nil {
		sc.Ready()
	}
}

// Finishing returns a context for work already accepted. It has the values of ctx and outlives
// it, until the service's phase cancels its work. Outside an app it is never cancelled.
func Finishing(ctx context.Context) context.Context {
	if sc := scope.Lookup(ctx); sc != nil {
		return scope.Graft(ctx, sc.Work)
	}
	return context.WithoutCancel(ctx)
}

// Stopping returns a channel that is closed when the stop begins, so that long handlers and streams
// can wrap up early. In a request of an httpdrain server it is closed when that server begins to
// drain, after the lame duck. It is also closed when [Phase.Replace] removes the service.
// Outside an app it is ctx.Done().
func Stopping(ctx context.Context) <-chan struct{} { return scope.Stopping(ctx) }

// Logger returns the app's logger, labelled with the service's name. Work that logs through it goes
// on even when the log is blocked. The call that finds it blocked returns after 200 ms,
// while the handler still has its values. Outside an app it is [slog.Default].
//
// In a task's handler it also carries the fields task, key, id and attempt; for a batch of several items, task and items.
func Logger(ctx context.Context) *slog.Logger {
	if logger, _ := ctx.Value(scope.LoggerKey{}).(*slog.Logger); logger != nil {
		return logger
	}
	return slog.Default()
}

// Outcome is how a piece of work ended.
type Outcome int

const (
	// Finished work ran to its end, whether or not it succeeded.
	Finished = Outcome(scope.Finished)
	// HandedBack work is safe at its source and will be done later.
	HandedBack = Outcome(scope.HandedBack)
	// Lost work was cut off. During a stop it is named in the report and makes the exit code 3.
	Lost = Outcome(scope.Lost)
)

// Work is one piece of a service's work, from [Begin]. The zero value counts nothing.
type Work struct{ entry *scope.Entry }

// Begin opens a piece of work of the service given ctx. Until it ends it shows in [App.Status]
// under id; work never ended is reported as abandoned. Outside an app it counts nothing.
func Begin(ctx context.Context, id string) Work {
	sc := scope.Lookup(ctx)
	if sc == nil {
		return Work{}
	}
	return Work{sc.Ledger.Begin(scope.Open{ID: id, Began: time.Now(), Lane: scope.LaneOf(ctx)})}
}

// End records the outcome. Only the first call counts, so a deferred End can stand behind an earlier one.
func (w Work) End(outcome Outcome) { w.entry.End(scope.Outcome(outcome)) }
