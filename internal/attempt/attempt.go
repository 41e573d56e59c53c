// Package attempt lets a task tell this module's sources more of a call than a task.Result holds.
package attempt

import "time"

// Receipt is a delivery's receipt whose source keeps a history.
type Receipt interface {
	// Attempted follows each call of the handler, on the handler's goroutine. cause is the item's error, or nil.
	Attempted(took time.Duration, cause error)
}
