package identity

import (
	"database/sql"
	"encoding/base64"
	"encoding/binary"
	"maps"
	"slices"
)

// Columns has a hash of each column's value, by the column's tag. It is nil if none are known.
type Columns map[uint32]uint32

// pairSize is the bytes in one tag and its hash.
const pairSize = 8

// Text returns the stored form: the pairs in the order of their tags, in base64. Nil is NULL.
func (c Columns) Text() sql.NullString {
	pairs := make([]byte, 0, pairSize*len(c))
	for _, tag := range slices.Sorted(maps.Keys(c)) {
		pairs = binary.BigEndian.AppendUint32(pairs, tag)
		pairs = binary.BigEndian.AppendUint32(pairs, c[tag])
	}
	return sql.NullString{String: base64.StdEncoding.EncodeToString(pairs), Valid: c != nil}
}

// ParseColumns reads the stored form. Text that is damaged says nothing, like NULL.
func ParseColumns(text sql.NullString) Columns {
	pairs, err := base64.StdEncoding.DecodeString(text.String)
	if !text.Valid || err != nil || len(pairs)%pairSize != 0 {
		return nil
	}
	columns := make(Columns, len(pairs)/pairSize)
	for pair := range slices.Chunk(pairs, pairSize) {
		columns[binary.BigEndian.Uint32(pair)] = binary.BigEndian.Uint32(pair[pairSize/2:])
	}
	return columns
}
