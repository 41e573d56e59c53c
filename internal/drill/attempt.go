package drill

import "time"

// outcome is what became of one attempt at a request. Only dropped is unsafe:
// in the other failures the client knows that the request did not run.
type outcome uint8

const (
	answered outcome = iota // a whole response arrived
	refused                 // the connection or its TLS handshake failed
	closed                  // the connection was seen closed before writing
	declined                // HTTP/2 named the request as not processed
	dropped                 // written, and no whole response arrived
)

// attempt is one try at a request. It is never repeated.
type attempt struct {
	outcome    outcome
	reused     bool // its connection had carried a request before
	partial    bool // part of a response arrived
	status     int
	start, end time.Time // start is the write, if there was one
}

// DropKind says at which point a request was lost.
type DropKind string

// The kinds of drop.
const (
	BeforeStop DropKind = "before_stop" // failed before the stop was asked for
	InFlight   DropKind = "in_flight"   // written before the stop
	Truncated  DropKind = "truncated"   // its response broke off
	KeptAlive  DropKind = "kept_alive"  // written after the stop on a connection already used
	Fresh      DropKind = "fresh"       // written after the stop on a new connection
)

// kind sorts a dropped attempt, given when the stop was asked for.
func (a attempt) kind(stop time.Time) DropKind {
	switch {
	case a.end.Before(stop):
		return BeforeStop
	case a.partial:
		return Truncated
	case a.start.Before(stop):
		return InFlight
	case a.reused:
		return KeptAlive
	default:
		return Fresh
	}
}
