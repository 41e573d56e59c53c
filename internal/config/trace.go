package config

import "slices"

// FetchesTraceparent reports whether the traceparent column is read for its own sake, because columns
// or select leaves it out. It then stays out of the body.
func (t Task) FetchesTraceparent() bool {
	listed := slices.Concat(t.Columns, t.Select.Names())
	return t.Traceparent != "" && len(listed) > 0 && !slices.Contains(listed, t.Traceparent)
}
