package jetstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// patience outlasts the election of a new leader.
	patience = 15 * time.Second
	// replyTimeout is when a request is taken to have died with its server.
	replyTimeout = 5 * time.Second
	retryPause   = 250 * time.Millisecond
	maxParallel  = 64
)

// A step is a few requests to the server.
type step func(context.Context) error

// inParallel runs the step that plan gives each item, if any, and returns their
// errors. After one has failed the rest do not start, and share its error.
func inParallel[E any](ctx context.Context, items []E, plan func(E) step) []error {
	errs := make([]error, len(items))
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(maxParallel)
	for i, item := range items {
		if run := plan(item); run != nil {
			group.Go(func() error {
				if errs[i] = context.Cause(failed); errs[i] == nil {
					ctx, cancel := context.WithTimeout(ctx, replyTimeout)
					defer cancel()
					errs[i] = run(ctx)
				}
				return errs[i]
			})
		}
	}
	_ = group.Wait()
	return errs
}

// persist repeats a request that is safe to repeat while it fails for want of a
// connection or a leader.
func persist(ctx context.Context, request step) error {
	deadline := time.Now().Add(patience)
	for {
		once, cancel := context.WithTimeout(ctx, replyTimeout)
		err := request(once)
		cancel()
		if err == nil || !isOutage(err) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(retryPause):
		}
	}
}

func isOutage(err error) bool {
	for _, outage := range []error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded,
		nats.ErrConnectionReconnecting, nats.ErrDisconnected, natsjs.ErrNoStreamResponse,
	} {
		if errors.Is(err, outage) {
			return true
		}
	}
	e, ok := errors.AsType[*natsjs.APIError](err)
	return ok && e.Code == http.StatusServiceUnavailable && !isDisabled(err)
}

func apiCode(err error) natsjs.ErrorCode {
	if e, ok := errors.AsType[*natsjs.APIError](err); ok {
		return e.ErrorCode
	}
	return 0
}

func isDisabled(err error) bool {
	return errors.Is(err, natsjs.ErrJetStreamNotEnabled) || errors.Is(err, natsjs.ErrJetStreamNotEnabledForAccount)
}
