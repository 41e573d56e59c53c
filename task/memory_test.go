package task

import (
	"fmt"
	"testing"
	"time"
)

func TestMemory(t *testing.T) {
	onBench(t, "a job comes back once, when it is due or when it is taken", func(b *bench) {
		var due, taken []*job[int]
		m := &memory[int]{mu: &b.mu, due: func(j *job[int]) { due = append(due, j) }}
		b.locked(func() {
			m.keep(numbered(1), time.Minute)
			m.keep(numbered(2), time.Second)
		})
		b.after(2*time.Second, func() { taken = m.takeAll() })
		b.after(time.Hour, func() {
			if got := fmt.Sprint(valuesOf(due), valuesOf(taken), m.len()); got != "[2] [1] 0" {
				b.Errorf("due, taken, left = %s", got)
			}
		})
	})
}

func TestAlarm(t *testing.T) {
	onBench(t, "it rings once, at the earliest time", func(b *bench) {
		var rings []time.Duration
		a := &alarm{mu: &b.mu, ring: func() { rings = append(rings, b.elapsed()) }}
		b.locked(func() {
			for _, after := range []time.Duration{3 * time.Second, time.Second, 2 * time.Second} {
				a.set(b.began.Add(after))
			}
		})
		b.after(time.Minute, func() { a.set(time.Now().Add(time.Second)) })
		b.after(time.Minute, func() {
			if got := fmt.Sprint(rings); got != "[1s 1m1s]" {
				b.Errorf("it rang at %s", got)
			}
		})
	})
}
