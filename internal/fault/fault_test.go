package fault

import (
	"errors"
	"fmt"
	"testing"

	"github.com/lastcall/lastcall"
)

func TestAListReportsEveryFaultInOrder(t *testing.T) {
	var faults List
	faults.AddIf(false, "Sound", "is never reported")
	if !faults.Check("Sound", nil) || faults.Err() != nil {
		t.Fatalf("a sound config gave %v", faults.Err())
	}

	faults.Add("Workers", "is %d", -1)
	faults.Check("URL", errors.New("holds a stray %"))
	err := fmt.Errorf("task push: %w", faults.Err())
	if got, want := fmt.Sprint(All(err)), "[Workers: is -1 URL: holds a stray %]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if !errors.Is(err, lastcall.ErrConfig) {
		t.Errorf("%v does not match ErrConfig", err)
	}
}
