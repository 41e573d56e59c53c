package task

import (
	"time"

	"github.com/lastcall/lastcall"
)

// Stats describes a task in this process. Counts run from the start, and rise once the source has recorded the outcome.
type Stats struct {
	Name    string `json:"name"`
	Workers int    `json:"workers"`
	// Paused covers both kinds of pause. PausedHere is that of [Task.Pause], and FleetPause, unless it is nil, that of [Task.PauseFleet].
	Paused     bool        `json:"paused"`
	PausedHere bool        `json:"paused_here,omitempty"`
	FleetPause *FleetPause `json:"fleet_pause,omitempty"`
	// Throttled says that nearly everything fails, so attempts are being slowed.
	Throttled bool `json:"throttled"`

	// InFlight counts the items in handlers, and Queued those claimed ahead.
	InFlight int `json:"in_flight"`
	Queued   int `json:"queued"`
	// Stuck counts the handlers that ignore their cancelled context.
	Stuck int `json:"stuck"`

	Done       int64 `json:"done"`
	Retried    int64 `json:"retried"`
	Dead       int64 `json:"dead"`
	HandedBack int64 `json:"handed_back"`

	// LastError is the latest failure of an item, LastErrorKey that item's key, and LastErrorAt the time.
	LastError    string    `json:"last_error,omitempty"`
	LastErrorKey string    `json:"last_error_key,omitempty"`
	LastErrorAt  time.Time `json:"last_error_at,omitzero"`
	// Outage is the source's error while calls to it fail. If that lasts, Stall gives the cause.
	Outage string `json:"outage,omitempty"`
	// Stall says why pending work has not moved for 5 s or more. It is nil while work moves, or waits at its own pace.
	Stall *Stall `json:"stall,omitempty"`
	// Partitions is nil unless the source has partitions.
	Partitions *PartitionStats `json:"partitions,omitempty"`

	// Durations are those of the handler's calls.
	Durations Histogram `json:"durations"`
}

// FleetPause is a pause that holds in every process; see [Task.PauseFleet].
type FleetPause struct {
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
	// By is the account and the host of the process that asked for it, such as ana@web-1.
	By string `json:"by"`
}

// PartitionStats describes the partitions that are in trouble.
type PartitionStats struct {
	// Down counts the partitions whose destination is in an outage.
	Down int `json:"down"`
	// Outages lists up to 100 of them, the longest first.
	Outages []PartitionOutage `json:"outages,omitempty"`
}

// PartitionOutage is a partition whose destination is down.
type PartitionOutage struct {
	Partition string    `json:"partition"`
	Since     time.Time `json:"since"`
	// Error is the latest failure.
	Error string `json:"error"`
}

// Histogram is a distribution of durations.
type Histogram struct {
	Count   uint64            `json:"count"`
	Sum     lastcall.Duration `json:"sum_seconds"`
	Buckets []Bucket          `json:"buckets"`
}

// Bucket counts all the durations of a [Histogram] up to a bound, those of smaller buckets included.
type Bucket struct {
	UpTo  lastcall.Duration `json:"up_to_seconds"`
	Count uint64            `json:"count"`
}

func newHistogram() (h Histogram) {
	for _, ms := range []int{1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, 300_000} {
		h.Buckets = append(h.Buckets, Bucket{UpTo: lastcall.Duration(time.Duration(ms) * time.Millisecond)})
	}
	return h
}

func (h *Histogram) observe(d time.Duration) {
	h.Count++
	h.Sum += lastcall.Duration(d)
	for i := len(h.Buckets) - 1; i >= 0 && lastcall.Duration(d) <= h.Buckets[i].UpTo; i-- {
		h.Buckets[i].Count++
	}
}
