package side

import (
	"context"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// Renewed is what came of renewing some leases. The entries that it does not name were renewed.
type Renewed struct {
	// Lost are no longer ours. Locked are ours, but the transaction that completes their rows holds them.
	Lost, Locked []Ref
}

// stillLeased is the further condition of an entry whose lease may be renewed.
func stillLeased(prefix string) string { return " AND " + prefix + "state <= " + Alone.String() }

// Renewal is the entries of one side table whose leases are to be extended.
type Renewal struct {
	Schema *schema.Schema
	Refs   []Ref
}

// Renew extends leases, and waits for no lock.
func (r Renewal) Renew(ctx context.Context, tx client.Querier) (result Renewed, err error) {
	s := r.Schema
	for _, batch := range batches(s, r.Refs) {
		st := s.Statement()
		query := selectKeys(s) + owned(s, st, "", batch) + stillLeased("")
		unlocked, err := st.Keys(ctx, tx, query+s.Syntax.SkipLocked)
		if err == nil {
			err = NewWriter(s).extend(ctx, tx, unlocked)
		}
		if err != nil {
			return result, err
		}
		if len(unlocked) == len(batch) {
			continue
		}
		visible, err := st.Keys(ctx, tx, query)
		if err != nil {
			return result, err
		}
		renewed, ours := lists.Set(unlocked), lists.Set(visible)
		for _, ref := range batch {
			if !ours[ref.Key] {
				result.Lost = append(result.Lost, ref)
			} else if !renewed[ref.Key] {
				result.Locked = append(result.Locked, ref)
			}
		}
	}
	return result, nil
}

const (
	// MaxTogether bounds the side tables in one statement. MySQL joins at most 61.
	MaxTogether = 50
	// A renewal of more entries than this travels alone, which keeps a joint statement within every database's limits.
	maxRefsTogether = 200
)

// RenewTogether renews the leases of up to MaxTogether tasks, on one database, in two round trips.
// Only a task with an entry that is lost or locked, or with very many, costs more.
func RenewTogether(ctx context.Context, tx client.Querier, renewals []Renewal) ([]Renewed, error) {
	whole, err := renewWhole(ctx, tx, renewals)
	results := make([]Renewed, len(renewals))
	for i := 0; i < len(renewals) && err == nil; i++ {
		if !whole[i] {
			results[i], err = renewals[i].Renew(ctx, tx)
		}
	}
	return results, err
}

// renewWhole extends the renewals all of whose entries are still ours and not locked, and says which those were.
func renewWhole(ctx context.Context, tx client.Querier, renewals []Renewal) (whole map[int]bool, err error) {
	var small []int
	for i, r := range renewals {
		if len(r.Refs) > 0 && len(r.Refs) <= maxRefsTogether {
			small = append(small, i)
		}
	}
	if len(small) < 2 {
		return nil, nil
	}
	syntax := renewals[0].Schema.Syntax
	updates := lists.Map(small, func(i int) dialect.Update { return renewals[i].update() })
	counts, err := syntax.LockAndCount(ctx, tx, syntax.Statement(nil), updates)
	if err != nil {
		return nil, err
	}
	whole = map[int]bool{}
	var locked []dialect.Update
	for j, i := range small {
		if whole[i] = counts[j] == len(renewals[i].Refs); whole[i] {
			locked = append(locked, updates[j])
		}
	}
	if len(locked) == 0 {
		return nil, nil
	}
	return whole, syntax.UpdateAll(ctx, tx, syntax.Statement(nil), locked)
}

func (r Renewal) update() dialect.Update {
	s := r.Schema
	return dialect.Update{
		Table: s.Side.Name,
		Key:   s.Key,
		Due:   func(st *dialect.Statement) string { return st.FromNow(s.Config.Lease) },
		Where: func(st *dialect.Statement, prefix string) string {
			terms := lists.Map(batches(s, r.Refs), func(batch []Ref) string { return owned(s, st, prefix, batch) })
			return "(" + strings.Join(terms, " OR ") + ")" + stillLeased(prefix)
		},
	}
}
