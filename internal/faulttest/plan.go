package faulttest

import (
	"fmt"
	"math/rand/v2"

	"github.com/lastcall/lastcall/internal/spydriver"
)

// faultKind is a way in which a call fails.
type faultKind string

const (
	noFault faultKind = ""
	// unknownError refuses the call with an error that no dialect knows. The connection lives on.
	unknownError faultKind = "an unknown error"
	// lostConnection drops the connection before the call reaches the database.
	lostConnection faultKind = "a lost connection"
	// hang gives no answer until the caller gives up. The connection keeps its locks until then.
	hang faultKind = "a hang"
	// lostAnswer drops the connection after the database has committed.
	lostAnswer faultKind = "a lost answer"
)

// call names a call of a run. It counts the calls that are alike, and not all calls, since
// the order in which a task's goroutines reach the database differs from run to run.
type call struct {
	op spydriver.Op
	// statement is the SQL without its digits, since those hold keys and tokens. For a commit or a rollback it is the writes of the transaction.
	statement string
	// starting says that the source's Open had not yet returned.
	starting bool
	// commits says that the call makes a write permanent: it commits one, or is one outside a transaction.
	commits bool
	nth     int
}

func (c call) String() string {
	phase := ""
	if c.starting {
		phase = " of the start"
	}
	return fmt.Sprintf("%s #%d%s %s", c.op, c.nth, phase, c.statement)
}

// kinds lists the ways in which the call can fail. For a call that commits nothing, a lost answer is a lost connection.
func (c call) kinds() []faultKind {
	if c.commits {
		return []faultKind{unknownError, lostConnection, hang, lostAnswer}
	}
	return []faultKind{unknownError, lostConnection, hang}
}

// plan decides what happens to each call of one run. It is asked about one call at a time.
type plan interface {
	faultFor(call) faultKind
}

// survey is the plan without faults. It notes the calls.
type survey struct{ calls []call }

func (s *survey) faultFor(c call) faultKind {
	s.calls = append(s.calls, c)
	return noFault
}

// singleFault fails one call.
type singleFault struct {
	target call
	kind   faultKind
}

func (f *singleFault) faultFor(c call) faultKind {
	if c == f.target {
		return f.kind
	}
	return noFault
}

const (
	maxFaultsPerRun = 24
	// maxRefusals bounds the spells of unknown errors and the hangs in one run. A statement that fails three
	// times for a row while it works for others is evidence against that row, which is then rightly charged.
	maxRefusals = 2
	// maxSpell bounds the calls in a row that one spell of unknown errors refuses.
	maxSpell = 8
)

// randomFaults fails two calls or more, with random gaps between them. Short gaps strike the recovery from the fault before.
type randomFaults struct {
	chance      *rand.Rand
	duringStart bool
	widestGap   int

	left     int // faults still to strike
	gap      int // calls to pass before the next fault
	spell    int // calls still to refuse in this spell
	refusals int
	// awaitCommit says that the next fault is a lost answer, which needs a call that commits.
	awaitCommit bool
}

func newRandomFaults(chance *rand.Rand, duringStart bool) *randomFaults {
	own := rand.New(rand.NewPCG(chance.Uint64(), 0)) // so that the course of one run does not change the plans of the next
	return &randomFaults{
		chance: own, duringStart: duringStart,
		left: 2 + own.IntN(maxFaultsPerRun-1), gap: own.IntN(80), widestGap: 4 << own.IntN(4),
	}
}

func (f *randomFaults) faultFor(c call) faultKind {
	if f.left == 0 || c.starting && !f.duringStart {
		return noFault
	}
	kind := f.next(c)
	if kind != noFault {
		f.left--
		f.gap = f.chance.IntN(f.widestGap)
	}
	return kind
}

func (f *randomFaults) next(c call) faultKind {
	switch {
	case f.spell > 0:
		f.spell--
		return unknownError
	case f.gap > 0:
		f.gap--
		return noFault
	case f.awaitCommit && !c.commits:
		return noFault
	case f.awaitCommit:
		f.awaitCommit = false
		return lostAnswer
	}
	kinds := []faultKind{lostConnection, lostConnection, lostAnswer}
	if f.refusals < maxRefusals {
		kinds = append(kinds, unknownError, hang)
	}
	kind := kinds[f.chance.IntN(len(kinds))]
	switch kind {
	case lostAnswer:
		f.awaitCommit = true
		return f.next(c)
	case unknownError:
		f.refusals++
		f.spell = f.chance.IntN(2) * f.chance.IntN(maxSpell) // half of them refuse a single call
	case hang:
		f.refusals++
	case lostConnection, noFault:
	}
	return kind
}
