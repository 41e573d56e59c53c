package lease

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
)

var errLost = errors.New("lost")

func TestItEndsAtItsExtendedTimeAndStaysEnded(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		start := time.Now()
		c := New(start.Add(time.Second), errLost)
		c.Extend(start.Add(time.Minute))
		<-c.Done()
		c.Extend(start.Add(time.Hour))
		if took := time.Since(start); took != time.Minute || !errors.Is(context.Cause(c), errLost) {
			t.Errorf("ended after %v with %v", took, context.Cause(c))
		}
	})
}

func TestErrDoesNotWaitForTheTimer(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		c := New(time.Now().Add(time.Second), errLost)
		c.timer.Stop()
		if c.Err() != nil {
			t.Fatal("ended early")
		}
		time.Sleep(2 * time.Second)
		if c.Err() == nil || !errors.Is(context.Cause(c), errLost) {
			t.Errorf("past its time it has %v", context.Cause(c))
		}
	})
}
