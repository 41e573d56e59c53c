package conn

import (
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
)

func TestABusyWriterLeavesTheLockFreeNowAndThen(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		w, rests := newSingleWriter(), 0
		for range 1000 {
			asked := time.Now()
			if err := w.enter(t.Context()); err != nil {
				t.Fatal(err)
			}
			if time.Since(asked) >= restBetweenRuns {
				rests++
			}
			time.Sleep(time.Millisecond)
			w.leave()
		}
		if rests < 5 || rests > 15 {
			t.Errorf("%d rests in a second of writing", rests)
		}
	})
}

func TestTheLockIsTheirsOnlyWhileWeAreRefused(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		w, first := newSingleWriter(), time.Now()
		for range 100 {
			w.began(true)
			time.Sleep(20 * time.Millisecond)
		}
		if state := w.lockState(); state.Ours || !state.TheirsSince.Equal(first) {
			t.Errorf("while refused: %+v", state)
		}
		time.Sleep(time.Second)
		if state := w.lockState(); state != (LockState{}) {
			t.Errorf("after nobody asked for a second: %+v", state)
		}
	})
}
