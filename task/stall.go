package task

import "time"

// Stall says why a task's pending work is not moving.
type Stall struct {
	Cause StallCause `json:"cause"`
	// Since is when the work stopped moving.
	Since time.Time `json:"since"`
	// Detail is a sentence for the person on call, such as the database's own message.
	Detail string `json:"detail"`
}

// StallCause is the kind of a [Stall].
type StallCause string

const (
	// StallDatabase means that the source is unreachable, read-only, refusing or too slow.
	StallDatabase StallCause = "database"
	// StallSchema means that the configuration no longer fits the table.
	StallSchema StallCause = "schema"
	// StallLock means that everything left is locked by someone else.
	StallLock StallCause = "lock"
	// StallDestination means that the system which the handler calls is down.
	StallDestination StallCause = "destination"
	// StallGroup means that everything left waits behind a dead item of its group.
	StallGroup StallCause = "group"
	// StallHandlers means that every worker is stuck, or that all are busy and none has finished for ten minutes.
	StallHandlers StallCause = "handlers"
)
