package find

import (
	"math"

	"github.com/lastcall/lastcall/internal/partition"
)

// Shares is what one claim may still take of each partition. The zero Shares bounds nothing.
type Shares struct {
	// Rooms is the task's side. It does not know what this claim has taken so far.
	Rooms partition.Rooms
	spent map[string]int
}

func (s *Shares) room(name string) partition.Room {
	if s == nil || s.Rooms == nil {
		return partition.Room{Items: math.MaxInt32, Batch: 1}
	}
	room := s.Rooms.Room(name)
	room.Items, room.Batch = max(room.Items-s.spent[name], 0), max(room.Batch, 1)
	return room
}

func (s *Shares) spend(name string, n int) {
	if s == nil || s.Rooms == nil {
		return
	}
	if s.spent == nil {
		s.spent = map[string]int{}
	}
	s.spent[name] += n
}

// depth returns how many rows to queue for a partition that was given so many since the last scan.
// One with little room keeps few, so that many which are slow or down leave memory and time for the others.
func (s *Shares) depth(name string, taken int) int {
	room := s.room(name)
	forRoom := min(4*max(room.Items, 1), max(minDepth, 2*room.Batch))
	return max(forRoom, depthFactor*taken)
}
