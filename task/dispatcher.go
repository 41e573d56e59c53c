package task

import (
	"errors"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task/internal/health"
	"github.com/lastcall/lastcall/task/internal/pace"
	"github.com/lastcall/lastcall/task/internal/timetable"
)

// hoardLimit is how long an item may wait in the queue before it goes back for other processes to take.
const hoardLimit = 2 * time.Second

// dispatcher moves jobs from one part to the next, along the arrows drawn at [job].
// Its methods need the task's lock, unless they say otherwise.
type dispatcher[T any] struct {
	mu    *sync.Mutex
	stats *Stats
	times *timetable.Timetable
	bells bells
	// stopBackoff bounds the waits of volatile jobs during a stop.
	stopBackoff time.Duration

	planner   *planner
	scheduler *scheduler[T]
	nextStart *alarm
	workers   *workers[T]
	referee   *referee[T]
	memory    *memory[T]
	history   *history[T]
	recorder  *recorder[T]
	tally     *tally[T]
	// callTime is nil unless the task finishes its backlog.
	callTime *pace.Longest
}

// admit takes the jobs of one claim. Those with an error have their result already.
// Asked is the monitor's step when the claim began.
func (d *dispatcher[T]) admit(jobs []job[T], asked uint64, now time.Time) {
	for i := range jobs {
		j := &jobs[i]
		early := d.history.recall(j, now)
		d.tally.claimed(j)
		d.planner.claimed(j.retry)
		switch {
		case j.Err != nil:
			d.recorder.submit(j, j.result)
		case early > 0 && !d.times.Halted():
			d.memory.keep(j, early)
		default:
			d.scheduler.push(j)
		}
	}
	if d.times.Halted() || d.stats.Paused {
		d.handBackQueue()
	} else if len(jobs) > 0 {
		d.handBackSurplus(asked, now)
	}
	d.rouse()
}

func (d *dispatcher[T]) freeWorkers() int {
	return max(d.scheduler.admission.usableWorkers()-d.workers.busy, 0)
}

// setWorkers changes how many calls may run at once. Those that are running go on.
func (d *dispatcher[T]) setWorkers(n int) {
	d.workers.size, d.planner.workers, d.scheduler.admission.workers = n, n, n
	d.scheduler.lanes.setWorkers(n)
	d.rouse()
	d.bells.room.ring()
}

// laneAhead is how many items one partition may have claimed beyond those that it can start.
func (d *dispatcher[T]) laneAhead(now time.Time) int {
	return d.planner.meter.Ahead(now, d.scheduler.lanes.workers)
}

// rouse gets one more worker to look at the queue.
func (d *dispatcher[T]) rouse() {
	if d.scheduler.queue.len() > 0 {
		d.workers.rouse()
	}
}

// take fills in a worker's next call, if one may start.
func (d *dispatcher[T]) take(c *call[T]) {
	s, halted := d.scheduler, d.times.Halted()
	if halted && (!s.holdsVolatile() || d.times.Work.Err() != nil) {
		d.handBackQueue()
	}
	if s.queue.len() == 0 || d.freeWorkers() == 0 {
		return
	}
	var retryIn time.Duration
	if c.jobs, c.health, retryIn = s.next(c.jobs, c.began, halted); len(c.jobs) == 0 {
		if retryIn > 0 {
			d.nextStart.set(c.began.Add(retryIn))
		}
		return
	}
	c.lane = c.jobs[0].lane
	d.handBackIfClosed(c.lane)
	if s.admission.rate > 0 || c.lane.destination.Rate(c.began) > 0 {
		d.bells.room.ring()
	}
}

// weigh tells the destination's monitor how a call with failures ended. It takes the task's lock itself.
func (d *dispatcher[T]) weigh(c *call[T], succeeded bool, failures []health.Failure) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.scheduler.lanes.monitor.End(&c.lane.destination, c.health, c.ended, succeeded, failures)
	d.handBackIfClosed(c.lane)
}

// finish sends the jobs of a decided call on their way.
func (d *dispatcher[T]) finish(c *call[T]) {
	s := d.scheduler
	if c.err == nil { // Any other call has been weighed.
		s.lanes.monitor.End(&c.lane.destination, c.health, c.ended, true, nil)
	}
	s.lanes.ended(c.lane, c.ended, c.took)
	s.admission.ended(c.ended, c.shortage, d.workers.busy)
	d.stats.Durations.observe(c.took)
	if d.callTime != nil {
		d.callTime.Observe(c.ended, c.ended.Sub(c.began))
	}
	if !c.lane.impaired { // Nothing is claimed ahead for such a partition, so its pace must not hold back the others.
		d.planner.called(c.ended, c.took, len(c.jobs), c.jobs[0].retry)
	}
	for _, j := range c.jobs {
		d.history.note(j, j.result, c.ended)
		d.route(j, c.ended)
	}
	if s.lanes.partitioned || s.queue.len() <= d.planner.topUpAt {
		d.bells.room.ring()
	}
	d.bells.progress.ring()
}

func (d *dispatcher[T]) route(j *job[T], now time.Time) {
	result := j.result
	if j.excused {
		d.tally.failed(j)
	}
	switch {
	case result.Outcome == trySingly:
		j.single = true
		d.requeue(j)
	case result.Outcome == HandedBack:
		d.routeHandBack(j)
	case result.Outcome == Retry && j.volatile:
		d.planner.attempted(now, j.retry, true)
		d.tally.count(j)
		d.recorder.notifier.add(j, result)
		j.Item.Attempt++
		d.keep(j, result.Delay)
	default:
		if result.Outcome != Retry {
			d.scheduler.lanes.monitor.Forget(j.identity())
		}
		d.planner.attempted(now, j.retry, result.Outcome != Done)
		d.recorder.submit(j, result)
	}
}

func (d *dispatcher[T]) routeHandBack(j *job[T]) {
	result, halted, snoozed := j.result, d.times.Halted(), isSnooze(j.result.Err)
	j.handBackCause = result.Err
	switch {
	case j.volatile && errors.Is(result.Err, lastcall.ErrConfig):
		d.tally.lose(j)
	case j.volatile && halted && snoozed && result.Delay > d.stopBackoff: // A stop cannot sit that out.
		d.tally.lose(j)
	case j.volatile:
		d.recorder.notifier.add(j, result)
		d.keep(j, result.Delay)
	case halted && !j.excused && !snoozed:
		d.handBack(j, 0) // The next process may take it at once.
	default:
		d.handBack(j, result.Delay)
	}
}

// rejudge decides a job that the source refused to record as done. It takes the task's lock itself.
func (d *dispatcher[T]) rejudge(j *job[T], cause error) Result {
	result := d.referee.decideUnrecorded(j, cause)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.history.note(j, result, time.Now())
	return result
}

func (d *dispatcher[T]) requeue(j *job[T]) {
	d.scheduler.push(j)
	d.rouse()
}

// endWait takes a job from memory.
func (d *dispatcher[T]) endWait(j *job[T]) {
	if d.stats.Paused && !j.volatile {
		d.handBack(j, 0)
	} else {
		d.requeue(j)
	}
}

// handBack returns a job to its source. A volatile one has none, and waits in memory.
func (d *dispatcher[T]) handBack(j *job[T], delay time.Duration) {
	if j.volatile {
		d.keep(j, delay)
	} else {
		d.recorder.submit(j, Result{Outcome: HandedBack, Delay: delay})
	}
}

// keep holds a volatile job until its next attempt. Once the work is cancelled there is none, and the job is lost.
func (d *dispatcher[T]) keep(j *job[T], delay time.Duration) {
	if d.times.Work.Err() != nil {
		d.tally.lose(j)
		return
	}
	if d.times.Halted() && delay > d.stopBackoff {
		delay, j.backoffCut = d.stopBackoff, true
	}
	d.memory.keep(j, delay)
}

// handBackLine hands back all but the first keep jobs of a line. Volatile ones stay until the work is cancelled.
func (d *dispatcher[T]) handBackLine(l *line[T], keep int, delay time.Duration) {
	cancelled := d.times.Work.Err() != nil
	canLeave := func(j *job[T]) bool { return !j.volatile || cancelled }
	for _, j := range d.scheduler.remove(l, keep, canLeave, time.Now()) {
		d.handBack(j, delay)
	}
}

func (d *dispatcher[T]) handBackQueue() {
	for _, l := range d.scheduler.queue.snapshot() {
		d.handBackLine(l, 0, 0)
	}
	d.bells.progress.ring()
}

// handBackIfClosed hands back what was claimed for a destination that now takes only probes.
func (d *dispatcher[T]) handBackIfClosed(l *lane) {
	if l.destination.Closed() && l.queued > 0 {
		d.handBackLine(d.scheduler.queue.byLane[l], 0, 0)
	}
}

// handBackSurplus hands back what a claim brought for a destination that went down meanwhile, since that was not chosen
// as a probe. What partitions have far beyond their room goes back too, with a delay so that it does not come straight back.
func (d *dispatcher[T]) handBackSurplus(asked uint64, now time.Time) {
	lanes, ahead := &d.scheduler.lanes, d.laneAhead(now)
	for _, l := range d.scheduler.queue.snapshot() {
		switch wait := l.lane.wait(now); {
		case l.lane.destination.WentDownAfter(asked):
			d.handBackLine(l, 0, 0)
		case !lanes.partitioned:
		case wait > hoardLimit:
			d.handBackLine(l, 0, wait)
		default:
			// The room may have shrunk a little since the source asked for it.
			keep := 2*lanes.capacity(l.lane, now, ahead) + lanes.workers*lanes.batchSize
			d.handBackLine(l, keep, max(wait, handBackDelay))
		}
	}
}

// releaseHoard hands back what was claimed ahead for work that has since turned slow.
func (d *dispatcher[T]) releaseHoard(now time.Time) {
	s := d.scheduler
	for _, l := range s.queue.snapshot() {
		head := l.jobs[0]
		switch {
		case head.single || now.Sub(head.claimed) <= hoardLimit+s.batching.maxWait:
		case d.freeWorkers() == 0:
			d.planner.forgetPace()
			d.handBackLine(l, 0, 0)
		case s.blocked(l, now):
			d.handBackLine(l, 0, 0)
		}
	}
}

// windDown hands back what has not begun, and ends the waits of volatile jobs, which a stop cannot sit out.
func (d *dispatcher[T]) windDown() {
	for _, j := range d.memory.takeAll() {
		j.backoffCut = j.volatile
		d.scheduler.push(j)
	}
	d.handBackQueue()
	d.rouse()
}

// abandon tells the source of the calls that outlast their cancellation.
func (d *dispatcher[T]) abandon() {
	for _, j := range d.workers.abandon() {
		if !j.volatile {
			standIn := &job[T]{Delivery: Delivery[T]{Receipt: j.Receipt}} // The worker may yet touch its own job.
			d.recorder.submit(standIn, Result{Outcome: Abandoned})
		}
	}
}

// idle reports whether no job is left but in the recorder.
func (d *dispatcher[T]) idle() bool {
	return d.workers.busy == 0 && d.scheduler.queue.len() == 0 && d.memory.len() == 0
}

// queuedWork estimates for how long the workers have work without another claim. A volatile source gives
// no more until all is recorded, so its queue does not count.
func (d *dispatcher[T]) queuedWork() time.Duration {
	items, _ := d.scheduler.ready(time.Now())
	if items == 0 || d.scheduler.holdsVolatile() {
		return 0
	}
	return max(d.planner.meter.TimeFor(items, d.workers.size), 1)
}
