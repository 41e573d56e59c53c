package client

import "context"

// Statement is SQL with its arguments.
type Statement struct {
	SQL  string
	Args []any
}

// Pipeliner is a Tx that may be able to send many statements in one round trip.
type Pipeliner interface {
	// Pipeline runs the statements in order, up to the first that fails. Unless it is able to, it runs none.
	Pipeline(ctx context.Context, statements []Statement) (able bool, err error)
}
