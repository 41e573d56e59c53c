// Package reserve divides the budget of a stop among an app's phases. It is
// apart from the app so that a config can be checked before there is one.
package reserve

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// DefaultBudget is inside the 30 s that Kubernetes allows by default.
const DefaultBudget = 25 * time.Second

// forOutermost is enough for a management server to answer its last requests.
const forOutermost = 500 * time.Millisecond

// A Request is what an app asks of its budget.
type Request struct {
	Budget, LameDuck time.Duration
	// Phases holds each phase's own reserve, or zero for the default, in starting order.
	Phases []time.Duration
	// Outermost says that one more phase, for the management server, starts before those.
	Outermost bool
}

// Divide returns the reserve of every phase in starting order, the outermost included.
// If they do not fit it also returns an error, and every phase gets the default.
func (r Request) Divide() ([]time.Duration, error) {
	share := min(2*time.Second, r.Budget/time.Duration(2*max(len(r.Phases), 1)))
	reserves := slices.Clone(r.Phases)
	if r.Outermost {
		reserves = slices.Insert(reserves, 0, min(forOutermost, share/4))
	}
	var total time.Duration
	for i := range reserves {
		// The phase that stops first needs no default, since nothing comes before it.
		if i < len(reserves)-1 {
			reserves[i] = cmp.Or(reserves[i], share)
		}
		total += reserves[i]
	}
	if r.LameDuck+total < r.Budget {
		return reserves, nil
	}
	return slices.Repeat([]time.Duration{share}, len(reserves)), fmt.Errorf(
		"the lame duck (%v) and the phases' reserves (%v) fill the budget of %v; raise the budget or lower them",
		r.LameDuck, total.Round(time.Millisecond), r.Budget)
}
