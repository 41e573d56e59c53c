package sqltext

import (
	"strings"
	"testing"
)

func TestScanFindsParameters(t *testing.T) {
	for _, c := range []struct {
		flavor    Flavor
		sql, want string
	}{
		{Postgres, `a = :x::int, b = ':no', c = ":no" -- :no`, "x"},
		{Postgres, `E'\':no' || $t$ :no $t$ || /* /* :no */ :no */ :y ? 'k'`, "y"},
		{Postgres, `'\' || :x || a[1:n] || a[:i]`, "x i"},
		{MySQL, "'\\':no' \":no\" `:no` # :no\n@a := 1--:x", "x"},
		{SQLite, "[a:no] '12:30' 'it''s :no' :größe", "größe"},
	} {
		tokens, err := Scan(c.sql, c.flavor)
		var names []string
		for _, token := range tokens {
			if token.Kind == Param {
				names = append(names, token.Name())
			}
		}
		if got := strings.Join(names, " "); err != nil || got != c.want {
			t.Errorf("%s: got %q (%v), want %q", c.sql, got, err, c.want)
		}
	}
	for _, open := range []string{"'a", `"a`, "/* a", "$$a", "E'a\\'"} {
		if _, err := Scan(open, Postgres); err == nil {
			t.Errorf("%s was accepted", open)
		}
	}
}

func TestAssigned(t *testing.T) {
	tokens, _ := Scan(`a = f(x, y), t."b c" = CASE WHEN z = 1 THEN 2 END, (d, e) = (1, w)`, Postgres)
	if got := strings.Join(Assigned(tokens), "|"); got != "a|b c|d|e" {
		t.Errorf("got %s", got)
	}
}

func FuzzScanKeepsEveryByte(f *testing.F) {
	f.Add(`a = :x::int /* c */ 'it''s' $t$ x $t$ [a] "b" -- c`, uint8(1))
	f.Fuzz(func(t *testing.T, sql string, flavor uint8) {
		tokens, err := Scan(sql, Flavor(flavor%3))
		var joined strings.Builder
		for _, token := range tokens {
			_ = token.Name()
			joined.WriteString(token.Text)
		}
		if err == nil && joined.String() != sql {
			t.Errorf("got %q", joined.String())
		}
	})
}
