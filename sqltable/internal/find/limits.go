package find

import "time"

const (
	// While there is work, the table is searched again from its start this often, unless that would take over a twentieth of the time.
	busySearchEvery  = time.Second
	busySearchFactor = 20
	// While the task wants more than there is, a search that may find nothing gets a tenth of the time.
	hungryFactor = 9
	// minReadAhead is where reading ahead starts.
	minReadAhead = 256
	// maxReadAhead bounds the keys that a finder keeps in memory.
	maxReadAhead = 32_000
)

// A sorted stock that may hide an urgent row, and lines that may lack a partition, are read again
// after staleAfter, unless that would take over a third of the time.
const (
	staleAfter  = 500 * time.Millisecond
	staleFactor = 2
)

// A group or partition has at least minDepth rows queued, and depthFactor times as many as it was given since the last scan.
const minDepth, depthFactor = 32, 4
