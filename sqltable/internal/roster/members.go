package roster

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/fleet"
)

// maxDetail bounds the characters of a stall's detail in a heartbeat.
const maxDetail = 500

// member is a running task.
type member struct {
	key  string
	task fleet.Member

	// The lock of its members guards these.
	pause *fleet.Pause
	// done is the task's count at the time measured.
	done     int64
	measured time.Time
}

// members are the tasks for which one agent speaks. It is safe for concurrent use.
type members struct {
	mu     sync.Mutex // guards all below
	list   []*member
	pauses map[string]*fleet.Pause
}

func (ms *members) add(m *member) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m.done, m.measured = m.task.Report().Done, time.Now()
	ms.list = append(ms.list, m)
	ms.tell(m)
}

// remove returns how many are left. The member is not called afterwards.
func (ms *members) remove(m *member) (left int) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.list = slices.DeleteFunc(ms.list, func(other *member) bool { return other == m })
	return len(ms.list)
}

// setPauses reports whether that was news to any member.
func (ms *members) setPauses(pauses map[string]*fleet.Pause) (news bool) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.pauses = pauses
	for _, m := range ms.list {
		news = ms.tell(m) || news
	}
	return news
}

func (ms *members) tell(m *member) (news bool) {
	pause := ms.pauses[m.key]
	if pause == m.pause || pause != nil && m.pause != nil && *pause == *m.pause {
		return false
	}
	m.pause = pause
	m.task.SetPause(pause)
	return true
}

// measure returns how each task has done since the call before.
func (ms *members) measure() map[string]fleet.Work {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	tasks, now := map[string]fleet.Work{}, time.Now()
	for _, m := range ms.list {
		report := m.task.Report()
		rate := float64(report.Done-m.done) / max(now.Sub(m.measured).Seconds(), 1)
		m.done, m.measured = report.Done, now
		if report.Stall != nil {
			report.Stall.Detail = fmt.Sprintf("%.*s", maxDetail, report.Stall.Detail)
		}
		tasks[m.key] = fleet.Work{Rate: math.Round(rate*100) / 100, Paused: report.Paused, Stall: report.Stall}
	}
	return tasks
}
