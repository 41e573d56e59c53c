package pool

// ring is a first-in, first-out queue that grows on demand, so that a large
// limit costs nothing until it is used, and allocates nothing once grown.
type ring[T any] struct {
	buf  []T // its length is a power of two
	head int
	len  int
}

func (r *ring[T]) at(i int) *T { return &r.buf[(r.head+i)&(len(r.buf)-1)] }

func (r *ring[T]) push(v T) {
	if r.len == len(r.buf) {
		grown := make([]T, max(16, 2*r.len))
		n := copy(grown, r.buf[r.head:])
		copy(grown[n:], r.buf[:r.head])
		r.buf, r.head = grown, 0
	}
	*r.at(r.len) = v
	r.len++
}

// pop removes the oldest value. The ring must not be empty.
func (r *ring[T]) pop() T {
	var zero T
	first := &r.buf[r.head]
	v := *first
	*first = zero
	r.head = (r.head + 1) & (len(r.buf) - 1)
	r.len--
	return v
}

// remove takes out the oldest value that matches, and reports whether there was one.
func (r *ring[T]) remove(match func(T) bool) bool {
	for i := range r.len {
		if match(*r.at(i)) {
			for ; i > 0; i-- {
				*r.at(i) = *r.at(i - 1)
			}
			r.pop()
			return true
		}
	}
	return false
}
