package cli

import (
	"strings"
	"testing"

	"github.com/lastcall/lastcall/task"
)

func TestAShortPageSaysThatTheSearchGoesOn(t *testing.T) {
	var out strings.Builder
	err := printRows(&out, task.Page{More: true, Next: "dead.1.MTc"}, 100)
	if err != nil || !strings.Contains(out.String(), "has not reached the end; go on with --after dead.1.MTc") {
		t.Errorf("it prints %q, %v", &out, err)
	}
}
