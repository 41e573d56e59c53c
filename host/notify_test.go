//go:build !windows

package host

import (
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

func TestStallsComeFirstInTheStatusLine(t *testing.T) {
	since := time.Date(2026, 1, 2, 3, 4, 5, 0, time.Local)
	running := lastcall.Status{State: lastcall.StateRunning}
	got := describe(running, []task.Stats{
		{Name: "well"},
		{Name: "push", Stall: &task.Stall{Cause: task.StallDatabase, Since: since, Detail: strings.Repeat("x", 2*maxStatusBytes)}},
		{Name: "mail", Stall: &task.Stall{Cause: task.StallLock, Since: since, Detail: "held by 17"}},
	})
	if !strings.HasPrefix(got, "push is stalled (database) since 2026-01-02 03:04:05: xx") ||
		!strings.HasSuffix(got, "; mail is stalled (lock) since 2026-01-02 03:04:05: held by 17; running") || len(got) > maxStatusBytes {
		t.Errorf("got %q", got)
	}
	if got := describe(running, []task.Stats{{Name: "well"}}); got != "running" {
		t.Errorf("with no stall: %q", got)
	}
}
