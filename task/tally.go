package task

import (
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

// tally counts each job from its claim to its end, in the task's stats and the app's ledger. Its methods need the task's lock.
type tally[T any] struct {
	stats  *Stats
	ledger *scope.Ledger

	// held counts the jobs that were claimed and have not ended. Retries and suspects are among them.
	held, retries, suspects int
	// died counts the deaths of this run. The stats count those of every run.
	died int64
}

func (t *tally[T]) claimed(j *job[T]) {
	t.held++
	if j.retry {
		t.retries++
	}
	if j.alone {
		t.suspects++
	}
}

// recorded ends a job whose result the source has recorded.
func (t *tally[T]) recorded(j *job[T]) {
	t.count(j)
	switch outcome := j.result.Outcome; {
	case outcome == Dead && j.backoffCut:
		t.end(j, scope.Lost)
	case outcome == Retry, outcome == HandedBack:
		t.end(j, scope.HandedBack)
	default:
		t.end(j, scope.Finished)
	}
}

// superseded ends a job whose result no longer applied.
func (t *tally[T]) superseded(j *job[T]) {
	t.stats.HandedBack++
	t.end(j, scope.HandedBack)
}

// lose ends a job whose work or result is lost, and names it in the app's report.
func (t *tally[T]) lose(j *job[T]) { t.end(j, scope.Lost) }

func (t *tally[T]) end(j *job[T], outcome scope.Outcome) {
	t.held--
	t.freeShare(j)
	switch {
	case j.entry != nil:
		j.entry.End(outcome)
	case outcome == scope.Lost:
		t.ledger.Lose(scope.Open{ID: j.Item.Key, Began: j.claimed})
	default:
		t.ledger.Add(outcome, 1)
	}
}

// freeShare stops counting a job among the retries and the suspects, whose number is limited.
func (t *tally[T]) freeShare(j *job[T]) {
	if j.retry {
		t.retries--
	}
	if j.alone {
		t.suspects--
	}
	j.retry, j.alone = false, false
}

// count adds one attempt's result to the stats.
func (t *tally[T]) count(j *job[T]) {
	switch j.result.Outcome {
	case Done:
		t.stats.Done++
	case Retry:
		t.stats.Retried++
		t.failed(j)
	case Dead:
		t.stats.Dead++
		t.died++
		t.failed(j)
	case HandedBack:
		t.stats.HandedBack++
	}
}

// failed makes a job's failure the task's latest.
func (t *tally[T]) failed(j *job[T]) {
	t.stats.LastError, t.stats.LastErrorKey, t.stats.LastErrorAt = j.result.Err.Error(), j.Item.Key, time.Now()
}
