package task

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/task/internal/timetable"
)

// bench is what a part needs around it to be tested alone, in fake time.
type bench struct {
	*testing.T
	mu     sync.Mutex
	times  *timetable.Timetable
	bells  bells
	logger *slog.Logger
	tally  *tally[int]
	began  time.Time
}

func onBench(t *testing.T, name string, test func(*bench)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		faketime.Test(t, func(t *testing.T) {
			b := &bench{
				T: t, times: timetable.New(context.Background()), bells: bells{newBell(), newBell(), newBell()},
				logger: slog.New(slog.DiscardHandler), tally: &tally[int]{stats: new(Stats), ledger: new(scope.Ledger)}, began: time.Now(),
			}
			defer b.times.Close()
			test(b)
		})
	})
}

func (b *bench) locked(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

// after lets d pass, and then calls do under the lock.
func (b *bench) after(d time.Duration, do func()) {
	time.Sleep(d)
	synctest.Wait()
	b.locked(do)
}

func (b *bench) elapsed() time.Duration { return time.Since(b.began) }

func numbered(n int) *job[int] {
	return &job[int]{Delivery: Delivery[int]{Item: Item[int]{Value: n, Key: strconv.Itoa(n), Attempt: 1}, Receipt: n, Size: 10}}
}

func valuesOf(jobs []*job[int]) (values []int) {
	for _, j := range jobs {
		values = append(values, j.Item.Value)
	}
	return values
}
