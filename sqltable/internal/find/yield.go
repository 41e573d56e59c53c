package find

// yield is what has come of the last scan.
type yield struct {
	// kept counts the rows that it queued, and taken those handed out since.
	kept, taken int
	// unread says that it left rows behind that could have been queued.
	unread bool
}

// paidOff reports whether the scan may be repeated with no pause: half of its rows were handed out, and it left more behind.
func (y yield) paidOff() bool { return y.unread && y.taken > 0 && 2*y.taken >= y.kept }
