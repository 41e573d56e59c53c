package client

import "context"

// InTrial calls f in a transaction that is rolled back.
func InTrial(ctx context.Context, pool Pool, f func(Tx) error) error {
	c, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer c.Release()
	tx, err := c.Begin(ctx, DefaultIsolation)
	if err != nil {
		return err
	}
	err = f(tx)
	if tx.Rollback() != nil {
		c.Discard()
	}
	return err
}
