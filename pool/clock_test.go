package pool

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
)

func TestJobsThatStartBackToBackShareAReadingOfTheClock(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		c := clock{epoch: time.Now()}
		first := c.coarse()
		time.Sleep(clockGrain / 2)
		if second := c.coarse(); second != first+1 {
			t.Errorf("the second job started %v after the first, want the next nanosecond", second-first)
		}
		time.Sleep(clockGrain)
		synctest.Wait()
		if third := c.coarse(); third != c.exact() {
			t.Errorf("a stale reading of %v was used at %v", third, c.exact())
		}
	})
}
