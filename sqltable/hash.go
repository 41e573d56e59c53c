package sqltable

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"time"
)

// hash is 64-bit FNV-1a, unrolled from hash/fnv so that a row costs no allocation.
// Hashes and delivery ids are stored or sent, so this file is part of the side table's format.
type hash uint64

func newHash() hash { return 14695981039346656037 }

func mix[Text string | []byte](h hash, text Text) hash {
	for i := range len(text) {
		h = (h ^ hash(text[i])) * 1099511628211
	}
	return h
}

func (h hash) text(s string) hash { return mix(h, s) }

func (h hash) number(n uint64) hash {
	var b [8]byte
	binary.BigEndian.PutUint64(b[:], n)
	return mix(h, b[:])
}

// hashValue gives the same for a value whether a driver sends it as text or in binary.
func hashValue(v any) hash {
	h := newHash()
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
		return h.number(math.Float64bits(v))
	case time.Time:
		return h.number(uint64(v.Unix())).number(uint64(v.Nanosecond()))
	}
	return mix(h, fmt.Sprint(v))
}

// deliveryID derives a row's id, a UUID, from its entry's random seed. Rows claimed
// together share a seed, which keeps a value per row out of the claiming statement.
func deliveryID(seed int64, k key) string {
	input := binary.BigEndian.AppendUint64(make([]byte, 0, 96), uint64(seed))
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(input, uint64(k.n)), k.parts...))
	sum[6], sum[8] = sum[6]&0x0f|0x40, sum[8]&0x3f|0x80
	var id [36]byte
	at := 0
	for _, part := range [][]byte{sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]} {
		if at > 0 {
			id[at] = '-'
			at++
		}
		at += hex.Encode(id[at:], part)
	}
	return string(id[:])
}
