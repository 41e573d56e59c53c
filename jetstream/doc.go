// Package jetstream connects tasks to NATS JetStream, in both directions.
//
// [New] makes a stream the source of a task. Any number of processes may share
// it. A message is acknowledged only after its handler succeeded, so it is
// handled at least once, and every repeat has the same delivery id.
//
// [Publish] makes a handler that stores each item in a stream.
//
// # What a source keeps
//
// It reads through a durable pull consumer, which it creates if need be.
// JetStream counts deliveries, not failures, and has no place for a message that
// is given up on. So the source also creates a side stream, named
// lastcall_STREAM_CONSUMER, for the attempt counts of failed messages and for
// copies of dead ones. A message that succeeds at once never touches it.
//
// Messages are handled in no promised order.
package jetstream
