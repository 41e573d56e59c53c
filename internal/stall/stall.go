// Package stall is how a source tells its task why work is not moving.
package stall

import (
	"context"
	"time"
)

// Cause is a kind of trouble that a source can know of. The values are those of task.StallCause.
type Cause string

const (
	// Database means that the source is unreachable, read-only, refusing or too slow.
	Database Cause = "database"
	// Schema means that the config no longer fits the table.
	Schema Cause = "schema"
	// Lock means that everything left is locked by someone else.
	Lock Cause = "lock"
	// Group means that everything left waits behind a dead row of its group.
	Group Cause = "group"
)

// Sign is one piece of trouble. The zero Sign means that there is none.
type Sign struct {
	Cause Cause
	// Since is when the source first saw the trouble.
	Since time.Time
	// Detail is a sentence for the person on call. It names the row, the lock's holder or the server's message.
	Detail string
}

// Watcher is a session that knows more of its trouble than the errors of Claim and Settle say.
type Watcher interface {
	// Trouble returns what keeps work from moving now. It never blocks, and is safe for concurrent use.
	// The task decides when the trouble has lasted long enough to be a stall.
	Trouble() Sign
	// Probe returns the error that Claim would meet, and claims nothing. A task calls it in place of Claim
	// while it wants no work, so that trouble is noticed, and seen to end. It never runs beside Claim.
	Probe(context.Context) error
}

// Waiter is a receipt whose handler may spend time waiting for the source, as for a database's write lock.
type Waiter interface {
	// Waited returns that time. It is not the handler's own, so the task leaves it out of its measurements.
	Waited() time.Duration
}
