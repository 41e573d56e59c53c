package sqltable

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// key is a row's key in a form that can be compared and bound again. The common
// case, one integer, is n; anything else is packed into parts.
type key struct {
	n     int64
	parts string // per column: a type letter, a length and the bytes
}

// makeKey packs the values of a key's columns. It copies them.
func makeKey(columns []*column, cells []cell) key {
	if n, ok := cells[0].value.(int64); ok && len(columns) == 1 {
		return key{n: n}
	}
	packed := make([]byte, 0, 64)
	for i, c := range columns {
		tag, text := byte('s'), ""
		switch v := cells[i].value.(type) {
		case int64:
			tag, text = 'i', strconv.FormatInt(v, 10)
		case float64:
			tag, text = 'f', strconv.FormatFloat(v, 'g', -1, 64)
		case string:
			text = v
		case []byte:
			if text = string(v); c.kind == kindBinary || c.kind == kindDynamic {
				tag = 'b'
			}
		default:
			text = fmt.Sprint(v)
		}
		if c.dense && tag == 's' { // some drivers give integers as text or as uint64
			if n, err := strconv.ParseInt(text, 10, 64); err == nil && len(columns) == 1 {
				return key{n: n}
			} else if err == nil {
				tag = 'i'
			}
		}
		packed = append(binary.BigEndian.AppendUint32(append(packed, tag), uint32(len(text))), text...)
	}
	return key{parts: string(packed)}
}

func (k key) isInt() bool { return k.parts == "" }

// values unpacks the key, one value per column.
func (k key) values() []any {
	if k.isInt() {
		return []any{k.n}
	}
	var values []any
	for rest := k.parts; rest != ""; {
		end := 5 + int(binary.BigEndian.Uint32([]byte(rest[1:5])))
		text := rest[5:end]
		switch rest[0] {
		case 'i':
			n, _ := strconv.ParseInt(text, 10, 64) // makeKey wrote it
			values = append(values, n)
		case 'f':
			f, _ := strconv.ParseFloat(text, 64)
			values = append(values, f)
		case 'b':
			values = append(values, []byte(text))
		default:
			values = append(values, text)
		}
		rest = rest[end:]
	}
	return values
}

// String is the key as people see and type it: binary in hexadecimal, columns joined by commas.
func (k key) String() string {
	if k.isInt() {
		return strconv.FormatInt(k.n, 10)
	}
	if k.parts[0] == 's' && 5+int(binary.BigEndian.Uint32([]byte(k.parts[1:5]))) == len(k.parts) {
		return k.parts[5:]
	}
	var texts []string
	for _, v := range k.values() {
		if b, ok := v.([]byte); ok {
			v = hex.EncodeToString(b)
		}
		texts = append(texts, fmt.Sprint(v))
	}
	return strings.Join(texts, ",")
}

// compare gives every process the same order, which need not be the database's.
func (k key) compare(o key) int {
	return cmp.Or(cmp.Compare(k.n, o.n), strings.Compare(k.parts, o.parts))
}

func allInts(keys []key) bool {
	return !slices.ContainsFunc(keys, func(k key) bool { return !k.isInt() })
}

// runsOf returns integer keys as ranges, or nil if they make too many.
func runsOf(keys []key) (runs [][2]int64) {
	const maxRuns = 6
	sorted := make([]int64, len(keys))
	for i, k := range keys {
		sorted[i] = k.n
	}
	slices.Sort(sorted)
	for _, n := range sorted {
		if last := len(runs) - 1; last >= 0 && n != math.MinInt64 && n-1 <= runs[last][1] {
			runs[last][1] = n
		} else if runs = append(runs, [2]int64{n, n}); len(runs) > maxRuns {
			return nil
		}
	}
	return runs
}
