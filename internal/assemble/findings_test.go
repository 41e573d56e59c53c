package assemble

import (
	"slices"
	"testing"
)

func TestASideTableUsedThroughAnotherURLIsNoOrphan(t *testing.T) {
	got := orphans([]TaskFindings{
		{Database: "postgres://push@db/shop", SideTable: "push", otherSideTables: []string{"mail", "old"}},
		{Database: "postgres://mail@db/shop", SideTable: "mail", otherSideTables: []string{"old", "push"}},
	})
	if !slices.Equal(got, []string{"old"}) {
		t.Errorf("got %q", got)
	}
}
