package held

import (
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/side"
)

// Keys returns the keys of the receipts' rows.
func Keys(receipts []*Receipt) []key.Key { return lists.Map(receipts, (*Receipt).RowKey) }

// Refs returns the receipts as the side table takes them.
func Refs(receipts []*Receipt) []side.Ref { return lists.Map(receipts, (*Receipt).Ref) }

// Targets returns the receipts as the marker takes them.
func Targets(receipts []*Receipt) []rows.Target {
	return lists.Map(receipts, func(r *Receipt) rows.Target { return r })
}

// SplitByKey returns the receipts that have one of the keys, and the others.
func SplitByKey(receipts []*Receipt, keys []key.Key) (with, without []*Receipt) {
	wanted := lists.Set(keys)
	return lists.Split(receipts, func(r *Receipt) bool { return wanted[r.RowKey()] })
}

// SplitByOwner returns the receipts whose entries are still theirs, and the others.
func SplitByOwner(receipts []*Receipt, owned map[side.Ref]bool) (ours, lost []*Receipt) {
	return lists.Split(receipts, func(r *Receipt) bool { return owned[r.Ref()] })
}
