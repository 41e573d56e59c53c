package held

import "time"

// Attempt is what the history keeps of a row's latest call.
type Attempt struct {
	Took time.Duration
	// Cause is the call's error, or nil.
	Cause error
	// Status and Reply come from sqltable.SetResponse.
	Status int
	Reply  string
}
