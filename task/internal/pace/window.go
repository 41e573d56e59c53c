package pace

// Window bounds how many calls run at once, after the process has run short of something. The zero value is no bound.
type Window struct {
	size, successes int
}

// Of returns how many of the workers may be used.
func (w *Window) Of(workers int) int {
	if w.size == 0 {
		return workers
	}
	return min(w.size, workers)
}

// Shrink counts a call that met the shortage while so many others were running.
func (w *Window) Shrink(others int) { w.size, w.successes = max(w.Of(others), 1), 0 }

// Grow counts a call that did not meet it. The window grows by one for each window's worth of those.
func (w *Window) Grow() {
	if w.size == 0 {
		return
	}
	if w.successes++; w.successes >= w.size {
		w.size, w.successes = w.size+1, 0
	}
}
