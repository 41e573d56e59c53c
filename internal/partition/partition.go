// Package partition is how a task and its source share the workers among partitions, such as customers.
//
// The task enforces every limit when a call starts. The source only has to spend its claims well: an item
// beyond its partition's room waits in the task or is handed back, which costs time but breaks no limit.
package partition

// Null is the name of the partition of items that have no value. The task shows it as NULL.
const Null = "\x00"

// Session is a task.Session that can divide its items into partitions.
type Session interface {
	// UsePartitions is called once, before the first Claim. It reports false if the source was not configured
	// with partitions. Otherwise every receipt must be a [Receipt], and Claim must give the partitions that
	// have work their turns, each within its room. Items of a partition with no room are still pending:
	// the source is not drained.
	UsePartitions(Rooms) bool
}

// Receipt is the receipt of an item that belongs to a partition.
type Receipt interface {
	// Partition returns the partition's name, as people should read it. It must not block.
	Partition() string
}

// Rooms says what the task can take of each partition, within the Demand as a whole. It is
// safe for concurrent use. It does not know of the deliveries that the running Claim has yet to return.
type Rooms interface {
	// Room is cheap, and keeps nothing about a name that it has not seen before.
	Room(name string) Room
}

// Room is what the task can take of one partition now.
type Room struct {
	// Items bounds the deliveries, retries included. It is 0 while the partition is full, down, or waiting
	// for its rate.
	Items int
	// Batch is how many items one call takes, where zero means one. A batch holds one partition's items,
	// so a source should give that many in each turn.
	Batch int
	// Untried and Newest are set for a probe of a partition that is down. They mean what they do in task.Demand.
	Untried, Newest bool
}
