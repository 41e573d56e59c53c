package key

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"
)

// Hash is 64-bit FNV-1a, written out here so that hashing a row allocates nothing.
type Hash uint64

// NewHash returns the hash of nothing.
func NewHash() Hash { return 14695981039346656037 }

func mix[Text string | []byte](h Hash, text Text) Hash {
	for i := range len(text) {
		h = (h ^ Hash(text[i])) * 1099511628211
	}
	return h
}

// Text returns h extended by s.
func (h Hash) Text(s string) Hash { return mix(h, s) }

// Number returns h extended by n.
func (h Hash) Number(n uint64) Hash {
	var b [8]byte
	binary.BigEndian.PutUint64(b[:], n)
	return mix(h, b[:])
}

// Key returns h extended by k.
func (h Hash) Key(k Key) Hash { return h.Number(uint64(k.n)).Text(k.parts) }

// HashValue gives the same hash for a value whether a driver sends it as text or in binary.
func HashValue(v any) Hash {
	h := NewHash()
	var digits [20]byte
	switch v := v.(type) {
	case nil:
		return 0
	case string:
		return mix(h, v)
	case []byte:
		return mix(h, v)
	case int64:
		return mix(h, strconv.AppendInt(digits[:0], v, 10))
	case float64:
		return h.Number(math.Float64bits(v))
	case time.Time:
		return h.Number(uint64(v.Unix())).Number(uint64(v.Nanosecond()))
	}
	return mix(h, fmt.Sprint(v))
}
