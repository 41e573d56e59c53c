package recent

import (
	"strconv"
	"testing"
)

func TestTheLatestKeysAreKeptWithinTheBound(t *testing.T) {
	const keys = 3*Capacity + 5
	var m Map[int]
	for n := range keys {
		m.Set(strconv.Itoa(n), n)
	}
	if size := len(m.newer) + len(m.older); size > 2*Capacity {
		t.Errorf("it holds %d", size)
	}
	for _, n := range []int{keys - Capacity, keys - 1} {
		key := strconv.Itoa(n)
		if got, ok := m.Get(key); !ok || got != n {
			t.Errorf("Get(%s) = %d, %v", key, got, ok)
		}
		m.Delete(key)
		if _, ok := m.Get(key); ok {
			t.Errorf("%s outlived Delete", key)
		}
	}
}
