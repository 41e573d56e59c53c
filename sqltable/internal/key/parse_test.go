package key

import (
	"slices"
	"strings"
	"testing"
)

func FuzzAKeyIsFoundAgainFromItsTextAndItsToken(f *testing.F) {
	f.Add("a,b", int64(-7), []byte{0, 255}, 1.5)
	f.Add("", int64(0), []byte{}, 1e21)
	f.Add("17", int64(17), []byte("17"), 17.0)
	f.Fuzz(func(t *testing.T, text string, n int64, blob []byte, x float64) {
		loose := Column{Binary: true}
		for _, c := range []struct {
			columns []Column
			values  []any
		}{
			{[]Column{{Integer: true}}, []any{n}},
			{[]Column{{}}, []any{text}},
			{[]Column{{}, {Integer: true}, {}}, []any{text, n, text}},
			{[]Column{loose, loose, loose}, []any{blob, x, text}},
		} {
			k := Make(c.columns, c.values)
			keys, ok := Parse(c.columns, c.columns[0] == loose, k.String())
			if ok && !slices.Contains(keys, k) || slices.ContainsFunc(keys, func(o Key) bool { return o.String() != k.String() }) {
				t.Errorf("%q is read as %q", k, keys)
			}
			if back, ok := FromToken(k.Token(), len(c.columns)); !ok || back != k {
				t.Errorf("the token of %q gives %q", k, back)
			}
			if foreign, ok := FromToken(text, len(c.columns)); ok && len(foreign.Values()) != len(c.columns) {
				t.Errorf("the token %q gives %q", text, foreign)
			}
		}
	})
}

func TestATextWithTooManyReadingsIsRefused(t *testing.T) {
	if _, ok := Parse(make([]Column, 6), false, strings.Repeat(",", 10_000)); ok {
		t.Error("it was read")
	}
}
