package settle

import (
	"testing"
	"time"
)

func TestJitteredDelaysFallIntoAFewStatementsAndAreNeverShortened(t *testing.T) {
	distinct := map[time.Duration]bool{}
	for d := time.Second; d < 1250*time.Millisecond; d += 997 * time.Microsecond {
		rounded := roundUp(d)
		if distinct[rounded] = true; rounded < d || rounded > d+d/16 {
			t.Errorf("%v became %v", d, rounded)
		}
	}
	if len(distinct) > 8 {
		t.Errorf("%d different delays", len(distinct))
	}
}
