package gate

import (
	"context"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
)

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestShutWaitsForThoseInsideAndKeepsOthersOut(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		var g Gate
		began := time.Now()
		if entered, waited := g.Enter(nil); !entered || waited {
			t.Fatalf("an open gate: entered %v, waited %v", entered, waited)
		}
		time.AfterFunc(time.Second, g.Leave)
		if !g.Shut(within(t, time.Minute)) || time.Since(began).Round(time.Second) != time.Second {
			t.Fatalf("Shut returned after %v, want true after 1s", time.Since(began))
		}
		if entered, _ := g.Enter(within(t, time.Second).Done()); entered {
			t.Error("a shut gate let a handler in")
		}
		if g.Shut(within(t, time.Second)) {
			t.Error("the gate was shut twice")
		}
		time.AfterFunc(time.Second, g.Open)
		if entered, waited := g.Enter(nil); !entered || !waited {
			t.Errorf("a gate that opens: entered %v, waited %v", entered, waited)
		}
	})
}

func TestShutDoesNotWaitForEver(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		var g Gate
		g.Enter(nil)
		if !g.Shut(within(t, time.Second)) {
			t.Error("one endless handler kept the gate open")
		}
	})
}
