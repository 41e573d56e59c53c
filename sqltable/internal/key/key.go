// Package key holds what identifies a row: its key, the hashes of its values, and its delivery id.
//
// All three are stored or sent, so their encodings are part of the side table's format and never change.
package key

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Key is a row's key in a form that can be compared, used in a map, and bound again.
type Key struct {
	// n is the key if it is one integer, which is the common case.
	n int64
	// parts holds any other key: for each column a type letter, four bytes of length, and the value.
	parts string
}

// The type letters of a packed key.
const (
	tagInteger = 'i'
	tagFloat   = 'f'
	tagBinary  = 'b'
	tagText    = 's'
)

// headerSize is the length of the type letter and the length before each packed value.
const headerSize = 5

// Column says how to read what a driver gives for one column of a key.
type Column struct {
	// Integer says that every value is an integer, though a driver may send it as text.
	Integer bool
	// Binary says that bytes are binary data, not text.
	Binary bool
}

// Int returns the key that is one integer.
func Int(n int64) Key { return Key{n: n} }

// Make packs the first values of a row, one for each column. It copies them.
func Make(columns []Column, values []any) Key {
	if n, ok := values[0].(int64); ok && len(columns) == 1 {
		return Key{n: n}
	}
	packed := make([]byte, 0, 64)
	for i, c := range columns {
		tag, text := c.encode(values[i])
		if tag == tagInteger && len(columns) == 1 {
			n, _ := strconv.ParseInt(text, 10, 64) // encode has checked it
			return Key{n: n}
		}
		packed = append(packed, tag)
		packed = binary.BigEndian.AppendUint32(packed, uint32(len(text)))
		packed = append(packed, text...)
	}
	return Key{parts: string(packed)}
}

func (c Column) encode(value any) (tag byte, text string) {
	switch v := value.(type) {
	case int64:
		return tagInteger, strconv.FormatInt(v, 10)
	case float64:
		return tagFloat, strconv.FormatFloat(v, 'g', -1, 64)
	case string:
		text = v
	case []byte:
		text = string(v)
		if c.Binary {
			return tagBinary, text
		}
	default:
		text = fmt.Sprint(v)
	}
	if c.Integer {
		if _, err := strconv.ParseInt(text, 10, 64); err == nil {
			return tagInteger, text
		}
	}
	return tagText, text
}

// Int returns the key as an integer, and whether it is one.
func (k Key) Int() (int64, bool) { return k.n, k.parts == "" }

// Values unpacks the key, one value per column.
func (k Key) Values() []any {
	if k.parts == "" {
		return []any{k.n}
	}
	var values []any
	for rest := k.parts; rest != ""; {
		var tag byte
		var text string
		tag, text, rest = cutPart(rest)
		switch tag {
		case tagInteger:
			n, _ := strconv.ParseInt(text, 10, 64) // Make wrote it
			values = append(values, n)
		case tagFloat:
			f, _ := strconv.ParseFloat(text, 64) // Make wrote it
			values = append(values, f)
		case tagBinary:
			values = append(values, []byte(text))
		default:
			values = append(values, text)
		}
	}
	return values
}

func cutPart(parts string) (tag byte, text, rest string) {
	end := headerSize + int(binary.BigEndian.Uint32([]byte(parts[1:headerSize])))
	return parts[0], parts[headerSize:end], parts[end:]
}

// String is the key as people see and type it: binary in hexadecimal, columns joined by commas.
func (k Key) String() string {
	if k.parts == "" {
		return strconv.FormatInt(k.n, 10)
	}
	if tag, text, rest := cutPart(k.parts); tag == tagText && rest == "" {
		return text
	}
	var texts []string
	for _, v := range k.Values() {
		if b, ok := v.([]byte); ok {
			v = hex.EncodeToString(b)
		}
		texts = append(texts, fmt.Sprint(v))
	}
	return strings.Join(texts, ",")
}

// Compare gives every process the same order, which need not be the database's.
func (k Key) Compare(o Key) int {
	return cmp.Or(cmp.Compare(k.n, o.n), strings.Compare(k.parts, o.parts))
}

// Width grows with the room that the key needs in a column: the bits of an integer, or else about the characters.
func (k Key) Width() int {
	if k.parts != "" {
		return utf8.RuneCountInString(k.parts)
	}
	return bits.Len64(uint64(k.n))
}
