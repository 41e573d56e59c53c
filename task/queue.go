package task

import "slices"

// line is the jobs of one lane that wait for a worker, oldest first. It is never empty.
type line[T any] struct {
	lane  *lane
	jobs  []*job[T]
	bytes int
}

// batch returns how many jobs the next call can take, up to limit.
func (l *line[T]) batch(limit int) int {
	n := 1
	for !l.jobs[0].single && n < min(limit, len(l.jobs)) && !l.jobs[n].single {
		n++
	}
	return n
}

// queue holds the jobs that were claimed and wait for a worker. Its lines take turns.
type queue[T any] struct {
	// lines are in the order of their turns, beginning at index turn.
	lines  []*line[T]
	turn   int
	byLane map[*lane]*line[T]

	jobs, bytes int
}

func (q *queue[T]) len() int { return q.jobs }

// push adds a job to the line of its lane. A new line has the last turn.
func (q *queue[T]) push(j *job[T]) {
	l := q.byLane[j.lane]
	if l == nil {
		if q.byLane == nil {
			q.byLane = map[*lane]*line[T]{}
		}
		l = &line[T]{lane: j.lane}
		q.byLane[j.lane] = l
		q.lines = slices.Insert(q.lines, q.turn, l)
		q.turn = (q.turn + 1) % len(q.lines)
	}
	l.jobs = append(l.jobs, j)
	q.count(l, j, 1)
}

func (q *queue[T]) count(l *line[T], j *job[T], sign int) {
	l.bytes += sign * j.Size
	q.bytes += sign * j.Size
	q.jobs += sign
}

// take offers each line its turn, and appends the jobs of the first for which allowed returns more than zero.
func (q *queue[T]) take(into []*job[T], allowed func(*line[T]) int) []*job[T] {
	for range q.lines {
		at := q.turn
		l := q.lines[at]
		q.turn = (at + 1) % len(q.lines)
		n := allowed(l)
		if n == 0 {
			continue
		}
		for _, j := range l.jobs[:n] {
			q.count(l, j, -1)
		}
		into = append(into, l.jobs[:n]...)
		clear(l.jobs[:n])
		l.jobs = l.jobs[n:]
		q.dropIfEmpty(l)
		break
	}
	return into
}

// remove takes out of a line the jobs that match, except its first keep jobs.
func (q *queue[T]) remove(l *line[T], keep int, match func(*job[T]) bool) (removed []*job[T]) {
	if len(l.jobs) <= keep {
		return nil
	}
	rest := slices.DeleteFunc(l.jobs[keep:], func(j *job[T]) bool {
		if !match(j) {
			return false
		}
		q.count(l, j, -1)
		removed = append(removed, j)
		return true
	})
	l.jobs = l.jobs[:keep+len(rest)]
	q.dropIfEmpty(l)
	return removed
}

func (q *queue[T]) dropIfEmpty(l *line[T]) {
	if len(l.jobs) > 0 {
		return
	}
	delete(q.byLane, l.lane)
	at := slices.Index(q.lines, l)
	q.lines = slices.Delete(q.lines, at, at+1)
	if at < q.turn {
		q.turn--
	}
	if q.turn == len(q.lines) {
		q.turn = 0
	}
}

// snapshot returns the lines, for a loop that may empty some.
func (q *queue[T]) snapshot() []*line[T] { return slices.Clone(q.lines) }
