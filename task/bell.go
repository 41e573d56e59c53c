package task

// bell wakes one goroutine. Rings that come while it is awake count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

// ring never blocks.
func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// bells are how the parts of a task tell each other to look again.
type bells struct {
	// wake tells the claimer that the source may have new work.
	wake bell
	// room tells the claimer that the demand may have grown.
	room bell
	// progress tells the stop that it may be over.
	progress bell
}
