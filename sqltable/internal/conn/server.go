package conn

import (
	"context"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// server is the locking of a database that locks rows, and queues its own writers.
type server struct{}

func (server) exclusive() bool                                { return false }
func (server) enter(context.Context) error                    { return nil }
func (server) began(bool)                                     {}
func (server) leave()                                         {}
func (server) enterHandler(context.Context) (func(), error)   { return func() {}, nil }
func (server) lockState() LockState                           { return LockState{} }
func (server) renewalGrace(time.Duration, bool) time.Duration { return 0 }

func (server) afterConflict(opts Options, _ bool, tries int) (int, bool) {
	return tries, !opts.Foreign && !opts.Impatient
}

// end stops waiting with ctx. Commit and Rollback take no context, and on a silent connection some drivers never return.
func (server) end(ctx context.Context, finish func() error) error {
	result := make(chan error, 1)
	go func() { result <- finish() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (server) abort(conn client.Conn) bool {
	conn.Discard()
	return true
}
