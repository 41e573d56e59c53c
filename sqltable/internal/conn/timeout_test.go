package conn

import (
	"testing"
	"time"
)

func TestATimeLimitGrowsOnlyForTheJobThatNeedsIt(t *testing.T) {
	limits := &timeLimits{base: 10 * time.Second, jobs: map[string]jobHistory{}}
	want := func(when string, slow time.Duration) {
		t.Helper()
		if limits.of("slow") != slow || limits.of("quick") != limits.base {
			t.Errorf("%s: the limits are %v and %v, want %v and %v", when, limits.of("slow"), limits.of("quick"), slow, limits.base)
		}
	}
	limits.ranOut("slow")
	limits.answered("quick", time.Millisecond)
	limits.ranOut("slow")
	want("after two time-outs", 40*time.Second)
	limits.answered("slow", 25*time.Second)
	want("after a slow answer", 75*time.Second)
	limits.answered("slow", time.Second)
	want("after a quick one", limits.base)
}
