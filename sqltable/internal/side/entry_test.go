package side

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

func TestNoBatchCouldMatchAKeyWithAnothersToken(t *testing.T) {
	s := &schema.Schema{Syntax: &dialect.Syntax{MaxKeys: 2}}
	ref := func(k, token int64, sole bool) Ref { return Ref{Key: key.Int(k), Token: token, Sole: sole} }
	got := batches(s, []Ref{ref(1, 11, false), ref(2, 21, true), ref(3, 31, false), ref(4, 11, false), ref(5, 51, true), ref(6, 11, false)})
	keys := lists.Map(got, func(batch []Ref) string { return fmt.Sprint(keysOf(batch)) })
	if want := []string{"[1 4]", "[6]", "[2 5]", "[3]"}; !slices.Equal(keys, want) {
		t.Errorf("got %s, want %s", keys, want)
	}
}
