// Package side is a task's side table, which has an entry for each row that is claimed, waiting or dead.
// [Writer] has a method for each arrow of the diagram at [State], and [Reader] has the queries.
//
// Every method runs on the Querier that it is given, so the caller decides on transactions.
package side

import "strconv"

// State is an entry's state. The values are stored.
//
//	             Insert                        Drop
//	(no entry) ─────────▶ Claimed or Alone ───────────▶ (no entry)
//	                       │ ▲    ⟲ Renew
//	                       │ └──── Take, when due ─────────────┐
//	                       ├─ HandBack, Reap ─▶ Returned or Suspect ◀─┐
//	                       ├─ Hold ───────────▶ Held           │      │
//	                       ├─ Wait ───────────▶ Waiting ───────┘      │
//	                       ├─ Abandon ────────▶ Abandoned ─── Reap ───┤
//	                       └─ Bury ───────────▶ Dead ──────── Revive ─┘
//
// Take also starts from Returned, Suspect and Held. DropUnleased, DropDead and Forget remove entries that nobody holds.
type State int

const (
	// NoEntry is where a row is before its first claim. It is never stored.
	NoEntry State = 0
	// Claimed entries are leased until due_ms.
	Claimed State = 1
	// Alone is Claimed, for a row that runs while nothing else in its process does.
	Alone State = 2
	// Abandoned entries are leased by a handler that outlived its stop. Their lapse is no crash.
	Abandoned State = 3
	// Returned entries are free from due_ms on.
	Returned State = 4
	// Suspect is Returned, for a row that was running in more than one crash.
	Suspect State = 5
	// Held is Returned, for a row that was not the first of its group when last looked at.
	Held State = 6
	// Waiting entries have failed. The next attempt is at due_ms.
	Waiting State = 7
	// Dead entries died at due_ms.
	Dead State = 8
)

// String returns the state as SQL.
func (s State) String() string { return strconv.Itoa(int(s)) }

const (
	// suspectAfter is the number of crashes from which a row is a Suspect.
	suspectAfter = 2
	// MaxLoneCrashes is the number of crashes while it ran Alone that kills a row.
	MaxLoneCrashes = 3
)

// freeState is the state of an entry that nobody holds and that has not failed. A row with
// its last lone crash behind it is no suspect any more: it is claimed only to be made dead.
var freeState = "CASE WHEN crashes >= " + strconv.Itoa(suspectAfter) + " AND lone_crashes < " + strconv.Itoa(MaxLoneCrashes) +
	" THEN " + Suspect.String() + " ELSE " + Returned.String() + " END"
