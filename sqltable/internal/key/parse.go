package key

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
)

// maxReadings bounds the work that Parse does for one text.
const maxReadings = 2000

// Parse returns every key whose String is text. There may be several, because a comma may be part of a value, and
// hexadecimal may be text. loose says that a column may hold values of any type. It reports false if there are too many.
func Parse(columns []Column, loose bool, text string) (keys []Key, ok bool) {
	steps := 0
	var read func(values []any, pieces []string)
	read = func(values []any, pieces []string) {
		later := len(columns) - len(values) - 1
		most := len(pieces) - later // each later column needs a piece
		least := 1
		if later == 0 {
			least = most
		}
		for n := least; n <= most && steps <= maxReadings; n++ {
			steps++
			for _, value := range columns[len(values)].readings(loose, strings.Join(pieces[:n], ",")) {
				if more := append(slices.Clip(values), value); later == 0 {
					keys = append(keys, Make(columns, more))
				} else {
					read(more, pieces[n:])
				}
			}
		}
	}
	read(nil, strings.Split(text, ","))
	return keys, steps <= maxReadings
}

// readings returns the values of the column that are written as text.
func (c Column) readings(loose bool, text string) (values []any) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(n, 10) == text && (c.Integer || loose) {
		values = append(values, n)
	} else if n, err := strconv.ParseUint(text, 10, 64); err == nil && strconv.FormatUint(n, 10) == text && c.Integer {
		values = append(values, text)
	}
	if c.Integer {
		return values
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && strconv.FormatFloat(f, 'g', -1, 64) == text && loose {
		values = append(values, f)
	}
	if b, err := hex.DecodeString(text); err == nil && hex.EncodeToString(b) == text && c.Binary {
		values = append(values, b)
	}
	return append(values, text)
}

// Token spells the key without loss, in characters that are safe in a URL and a shell.
func (k Key) Token() string {
	packed := k.parts
	if packed == "" {
		packed = strconv.FormatInt(k.n, 10)
	}
	return base64.RawURLEncoding.EncodeToString([]byte(packed))
}

// FromToken undoes Token, and reports whether the token is that of a key with so many columns.
func FromToken(token string, columns int) (Key, bool) {
	packed, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil {
		return Key{}, false
	}
	if n, err := strconv.ParseInt(string(packed), 10, 64); err == nil {
		return Key{n: n}, columns == 1
	}
	rest := packed
	for range columns {
		if len(rest) < headerSize || !strings.ContainsRune(string([]byte{tagInteger, tagFloat, tagBinary, tagText}), rune(rest[0])) {
			return Key{}, false
		}
		size := binary.BigEndian.Uint32(rest[1:headerSize])
		if uint64(size) > uint64(len(rest)-headerSize) {
			return Key{}, false
		}
		rest = rest[headerSize+int(size):]
	}
	return Key{parts: string(packed)}, len(rest) == 0
}
