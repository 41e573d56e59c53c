// Package recent is a map of bounded size that forgets what was set longest ago.
package recent

import "hash/maphash"

// Capacity is how many keys a [Map] is sure to remember. It holds at most twice as many.
const Capacity = 1 << 15

var seed = maphash.MakeSeed()

// Map keeps only a hash of each key, so long keys cost nothing. The zero value is empty. It is not safe for concurrent use.
type Map[V any] struct {
	newer, older map[uint64]V
}

func (m *Map[V]) empty() bool { return len(m.newer) == 0 && len(m.older) == 0 }

// Get is nearly free while the map is empty, and so is Delete.
func (m *Map[V]) Get(key string) (value V, ok bool) {
	if m.empty() {
		return value, false
	}
	hash := maphash.String(seed, key)
	if value, ok = m.newer[hash]; !ok {
		value, ok = m.older[hash]
	}
	return value, ok
}

func (m *Map[V]) Set(key string, value V) {
	if m.newer == nil || len(m.newer) >= Capacity {
		m.older, m.newer = m.newer, map[uint64]V{}
	}
	m.newer[maphash.String(seed, key)] = value
}

func (m *Map[V]) Delete(key string) {
	if !m.empty() {
		hash := maphash.String(seed, key)
		delete(m.newer, hash)
		delete(m.older, hash)
	}
}
