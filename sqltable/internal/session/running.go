package session

import (
	"slices"
	"sync"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// running has the schemas of the tasks that are at work in this process, by their pool.
var running = struct {
	sync.Mutex
	byPool map[client.Pool][]*schema.Schema
}{byPool: map[client.Pool][]*schema.Schema{}}

// register refuses a task that would get in the way of one that is running. Otherwise call unregister when it ends.
func register(pool client.Pool, s *schema.Schema) (unregister func(), err error) {
	running.Lock()
	defer running.Unlock()
	for _, other := range running.byPool[pool] {
		if err := schema.CheckNeighbour(s, other); err != nil {
			return nil, err
		}
	}
	running.byPool[pool] = append(running.byPool[pool], s)
	return func() {
		running.Lock()
		defer running.Unlock()
		i := slices.Index(running.byPool[pool], s)
		running.byPool[pool] = slices.Delete(running.byPool[pool], i, i+1)
		if len(running.byPool[pool]) == 0 {
			delete(running.byPool, pool)
		}
	}, nil
}
