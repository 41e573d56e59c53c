package task

import (
	"fmt"
	"time"
)

// outage is a run of failed calls to the source. The zero value is none.
type outage struct {
	err   error // It is the latest error.
	since time.Time
}

// note takes the answer to a call that began at the given time.
func (o *outage) note(err error, began time.Time) {
	if o.err == nil {
		o.since = began
	}
	o.err = err
}

// trouble describes the outage. If there is none, it describes the call that has been running since callBegan, unless that is zero.
func (o *outage) trouble(callBegan time.Time, call string) Stall {
	switch {
	case o.err != nil:
		return Stall{Cause: StallDatabase, Since: o.since, Detail: o.err.Error()}
	case !callBegan.IsZero():
		return Stall{Cause: StallDatabase, Since: callBegan, Detail: fmt.Sprintf("the source has not answered a request to %s", call)}
	}
	return Stall{}
}
