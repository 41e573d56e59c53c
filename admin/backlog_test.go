package admin

import (
	"context"
	"io"
	"testing"
	"time"
)

func TestOnlyCountsThatStaySlowAreReusedForLong(t *testing.T) {
	quick, slow := count{took: time.Millisecond}, count{took: 3 * time.Second}
	timedOut := count{took: sourceTimeout, err: context.DeadlineExceeded}
	refused := count{took: 5 * time.Second, err: io.EOF}
	for name, c := range map[string]struct {
		previous, latest count
		want             time.Duration
	}{
		"quick":         {quick, quick, time.Second},
		"slow at first": {count{}, slow, time.Minute},
		"slow once":     {quick, slow, time.Second},
		"slow twice":    {slow, slow, time.Minute},
		"too slow":      {timedOut, timedOut, time.Minute},
		"slow refusals": {refused, refused, time.Second},
	} {
		if got := rest(c.previous, c.latest); got != c.want {
			t.Errorf("%s: reused for %v, want %v", name, got, c.want)
		}
	}
}
