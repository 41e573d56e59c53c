package pool

import (
	"runtime"

	"github.com/lastcall/lastcall/internal/fault"
)

// Config describes a pool. The zero value is usable.
type Config struct {
	// Name identifies the pool in logs, metrics and the report. Default "pool".
	Name string

	// Workers is how many jobs run at once. Default GOMAXPROCS.
	Workers int

	// Queue is how many accepted jobs may wait for a worker, or NoQueue.
	// Default 1,024. A stop has to work off the whole queue within its budget.
	Queue int

	// WhenFull says what happens to a job that finds every worker busy and
	// the queue full. Default Block.
	WhenFull Policy

	// OnError receives the error or panic of each job given to Submit, on the
	// goroutine that ran the job. By default they are logged. The errors of
	// Call and Chunks go to their callers instead.
	OnError func(job string, err error)
}

// NoQueue is the Config.Queue that accepts a job only when a worker is free for it.
const NoQueue = -1

const defaultQueue = 1024

// Policy is what a full pool does with one more job.
type Policy int

const (
	// Block makes the caller wait for room, in order of arrival.
	Block Policy = iota
	// Reject returns ErrFull.
	Reject
	// RunInCaller runs the job on the caller's goroutine, beyond Workers.
	RunInCaller
)

func (c Config) withDefaults() Config {
	if c.Name == "" {
		c.Name = "pool"
	}
	if c.Workers == 0 {
		c.Workers = runtime.GOMAXPROCS(0)
	}
	switch c.Queue {
	case 0:
		c.Queue = defaultQueue
	case NoQueue:
		c.Queue = 0
	}
	return c
}

func (c Config) validate() error {
	var faults fault.List
	if c.Workers < 0 {
		faults.Add("Workers", "is %d; use a positive number, or 0 for GOMAXPROCS", c.Workers)
	}
	if c.Queue < NoQueue {
		faults.Add("Queue", "is %d; use a positive number, 0 for the default, or pool.NoQueue", c.Queue)
	}
	if c.WhenFull < Block || c.WhenFull > RunInCaller {
		faults.Add("WhenFull", "is %d; use pool.Block, pool.Reject or pool.RunInCaller", c.WhenFull)
	}
	return faults.Err()
}
