package conn

import (
	"context"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// Work is the statements of one call. It may run more than once.
type Work func(ctx context.Context, q client.Querier) error

// Options vary a call.
type Options struct {
	// Job names the work in errors, as in "mark rows". Each job has a time limit of its own.
	Job string
	// Limit, if set, replaces that limit.
	Limit time.Duration

	// Finishing lets work that has begun go on after the stop has ended its context.
	Finishing bool
	// Impatient gives up on a lock within a second, and returns the conflict instead of trying again.
	Impatient bool
	// Foreign says that the work includes user code, which may never return. A conflict is returned, as for Impatient.
	Foreign bool
	// Reserved uses the connection that is kept for renewing leases.
	Reserved bool
	// RollBack ends the transaction with a rollback even if the work succeeds.
	RollBack bool
	// NoSideTable is for work that must run although the side table may not exist.
	NoSideTable bool
}
