package key

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

// DeliveryID derives a row's id, a UUID, from its entry's random seed. Rows claimed
// together share a seed, which keeps a value per row out of the claiming statement.
func DeliveryID(seed int64, k Key) string {
	input := binary.BigEndian.AppendUint64(make([]byte, 0, 96), uint64(seed))
	input = binary.BigEndian.AppendUint64(input, uint64(k.n))
	sum := sha256.Sum256(append(input, k.parts...))
	sum[6] = sum[6]&0x0f | 0x40 // version 4
	sum[8] = sum[8]&0x3f | 0x80 // the variant of RFC 9562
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
