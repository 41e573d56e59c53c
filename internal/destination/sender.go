package destination

import (
	"context"
	"errors"
	"slices"
)

// A delivery is an item, or a batch of them, ready to send.
type delivery struct {
	id      string
	attempt int
	// batch says that id stands for this grouping alone, so it is no key for deduplication.
	batch bool
	body  []byte
	// verbatim says that body is the user's own bytes.
	verbatim    bool
	contentType string
	// traceparent is the trace context to send on, or "". Until the delivery is sent it is the producer's, unchecked.
	traceparent string
	// values are the item's. For a batch they are its first item's.
	values values
}

// A reply is what a destination answered, if anything.
type reply struct {
	// status is the HTTP status, or 0.
	status int
	body   []byte
	// cut says that body is not all there was.
	cut bool
	// secrets are struck from any part of body that goes into an error.
	// Those in private are struck from the reply that is stored, too.
	secrets, private secrets
}

// How much of a reply is read: enough to store, or enough for the JSON that partial or expect reads.
const (
	maxReply     = 64 << 10
	maxJSONReply = 4 << 20
)

// stored returns the body as :lastcall_response may hold it.
func (r reply) stored() []byte {
	body := r.private.strike(r.body, r.cut)
	return body[:min(len(body), maxReply)]
}

// quote returns text, which came in the reply, fit for an error.
func (r reply) quote(text []byte) string {
	return excerpt(slices.Concat(r.secrets, r.private).strike(text, r.cut), 200)
}

// A sender is one kind of destination at work for one task.
type sender interface {
	// Open connects, if the kind keeps a connection, and sends nothing. It may follow Close.
	// A fault's Field is a key within the kind's own section, such as url. An error that
	// does not match lastcall.ErrConfig is taken to be one that may pass.
	Open(context.Context) error
	// Send is safe for concurrent use. Its error is a task handler's, so it marks an
	// outage with task.Unavailable, and what no retry can mend with task.Permanent.
	Send(context.Context, *delivery) (reply, error)
	// Render describes what Send would do, without the config's secrets.
	Render(*delivery) (string, error)
	// Close drops the connections, and gives up on a goodbye when the context ends.
	Close(context.Context) error
}

// A prober is a sender with more for lastcall check to try than Open does.
type prober interface {
	// Probe sends no delivery. Its error is like Open's.
	Probe(context.Context) (advice []string, err error)
}

// ErrAbsent marks a fault from Open which says that a stream, or the like, is not there yet.
var ErrAbsent = errors.New("it does not exist")

// withBody completes what Render returns.
func withBody(head string, body []byte) string {
	return head + "\n\n" + excerpt(body, 2000)
}
