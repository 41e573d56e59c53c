package held

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/blame"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/side"
)

// renewalQueue lets the tasks on one pool renew their leases together, so that the round trips do not grow
// with the number of tasks. Whoever gets the turn serves all that are waiting.
type renewalQueue struct {
	pool client.Pool
	turn chan struct{}
	// size is how many tasks can share a transaction.
	size *blame.Size

	mu      sync.Mutex
	waiting []*request
	users   int // guarded by queues
}

// request is one task's renewal.
type request struct {
	db      *conn.DB
	renewal side.Renewal
	// troubled says that its last renewal failed, as when its side table is locked. It then goes alone, and last.
	troubled bool
	answer   chan answer
}

type answer struct {
	side.Renewed
	// since is no later than when the new leases began.
	since time.Time
	err   error
}

var queues = struct {
	sync.Mutex
	byPool map[client.Pool]*renewalQueue
}{byPool: map[client.Pool]*renewalQueue{}}

func joinQueue(pool client.Pool) *renewalQueue {
	queues.Lock()
	defer queues.Unlock()
	q := queues.byPool[pool]
	if q == nil {
		q = &renewalQueue{pool: pool, turn: make(chan struct{}, 1), size: blame.NewSize(side.MaxTogether, 0)}
		queues.byPool[pool] = q
	}
	q.users++
	return q
}

func (q *renewalQueue) leave() {
	queues.Lock()
	defer queues.Unlock()
	if q.users--; q.users == 0 {
		delete(queues.byPool, q.pool)
	}
}

// renew waits until the request was served, by this goroutine or another.
func (q *renewalQueue) renew(ctx context.Context, req *request) answer {
	req.answer = make(chan answer, 1)
	q.mu.Lock()
	q.waiting = append(q.waiting, req)
	q.mu.Unlock()
	select {
	case q.turn <- struct{}{}:
		q.serveWaiting(ctx)
		<-q.turn
		return <-req.answer // whoever took the request has answered it by now
	case a := <-req.answer:
		return a
	case <-ctx.Done():
		return answer{err: ctx.Err()}
	}
}

func (q *renewalQueue) serveWaiting(ctx context.Context) {
	q.mu.Lock()
	requests := q.waiting
	q.waiting = nil
	q.mu.Unlock()

	troubled, sound := lists.Split(requests, func(r *request) bool { return r.troubled })
	outcome, err := blame.Bisect(ctx, sound, blame.Statement[*request]{
		Try:     func(batch []*request, _ time.Duration) error { return serve(ctx, batch) },
		Control: func() error { return nil }, // a database that fails for everyone fails to begin
		Size:    q.size,
	})
	for _, f := range outcome.Failed {
		f.Item.fail(f.Err)
	}
	for _, r := range slices.Concat(outcome.Untried, troubled) {
		if err == nil {
			r.fail(serve(ctx, []*request{r}))
		}
	}
	for _, r := range requests {
		r.fail(err)
	}
}

// fail answers with an error, unless that is nil or there is an answer already.
func (r *request) fail(err error) {
	if err != nil {
		r.reply(answer{err: err})
	}
}

func (r *request) reply(a answer) {
	select {
	case r.answer <- a:
	default:
	}
}

// serve renews the requests in one transaction, and answers them if it commits.
func serve(ctx context.Context, batch []*request) error {
	db := batch[0].db
	if !db.Exclusive() { // a single writer waits for its lock for as long as it takes
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(batch[0].renewal.Schema.Config.Lease/3, minRenewalTime))
		defer cancel()
	}
	renewals := lists.Map(batch, func(r *request) side.Renewal { return r.renewal })
	var since time.Time
	var results []side.Renewed
	err := db.Write(ctx, conn.Options{Job: "renew leases", Reserved: true, Impatient: true}, func(ctx context.Context, tx client.Querier) (err error) {
		since = time.Now()
		results, err = side.RenewTogether(ctx, tx, renewals)
		return err
	})
	for i := 0; i < len(batch) && err == nil; i++ {
		batch[i].reply(answer{Renewed: results[i], since: since})
	}
	return err
}

// minRenewalTime is the least time that a renewal gets. With a third of the lease, there is still time to try a new connection.
const minRenewalTime = time.Second
