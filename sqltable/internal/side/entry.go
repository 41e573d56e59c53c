package side

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/identity"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// Entry is what the side table holds for a row.
type Entry struct {
	Key key.Key
	// Seed gives the delivery id.
	Seed int64
	// Stamp is what the row was like when it was last read.
	Stamp identity.Stamp
	Group int64
	// Attempts counts failures, LoneCrashes the crashes while the row ran alone, and Changes its edits in flight.
	Attempts, LoneCrashes, Changes int
	LastError                      string
}

// Ref names an entry as its holder knows it. A statement by Ref does nothing once the entry has another token.
type Ref struct {
	Key   key.Key
	Token int64
	// Sole says that no other entry has this token.
	Sole bool
}

func keysOf(refs []Ref) []key.Key { return lists.Map(refs, func(r Ref) key.Key { return r.Key }) }

// batches splits refs so that one statement can name each batch: either all of it has one token, or each token has one entry.
// A list of keys and a list of tokens could otherwise match a key with the wrong token.
func batches(s *schema.Schema, refs []Ref) (all [][]Ref) {
	const soleTokens = 0 // no token is 0
	tokenOf := func(r Ref) int64 {
		if r.Sole {
			return soleTokens
		}
		return r.Token
	}
	var groups [][]Ref
	place := map[int64]int{}
	for len(refs) > 0 {
		// The refs of a claim mostly come together, and then need no copy.
		token, n := tokenOf(refs[0]), 1
		for n < len(refs) && tokenOf(refs[n]) == token {
			n++
		}
		if i, known := place[token]; known {
			groups[i] = append(groups[i], refs[:n]...)
		} else {
			place[token], groups = len(groups), append(groups, refs[:n:n])
		}
		refs = refs[n:]
	}
	for _, group := range groups {
		all = slices.AppendSeq(all, slices.Chunk(group, s.Syntax.MaxKeys))
	}
	return all
}

// owned returns the condition for the entries of one batch that still carry their token. prefix goes before each column.
func owned(s *schema.Schema, st *dialect.Statement, prefix string, batch []Ref) string {
	refs := lists.Map(s.Side.KeyRefs, func(ref string) string { return prefix + ref })
	entries := st.In(refs, keysOf(batch)) + " AND " + prefix
	if len(batch) == 1 || batch[0].Token == batch[1].Token {
		return entries + "token = " + st.Int(batch[0].Token)
	}
	tokens := lists.Map(batch, func(r Ref) string { return st.Int(r.Token) })
	return entries + "token IN (" + lists.Commas(tokens) + ")"
}

// notTokens returns a further condition that leaves out the entries with these tokens, or "".
func notTokens(tokens []int64) string {
	if len(tokens) == 0 {
		return ""
	}
	return " AND token NOT IN (" + lists.Commas(lists.Map(tokens, formatInt)) + ")"
}

func formatInt(n int64) string { return strconv.FormatInt(n, 10) }

// unleased is the condition for entries that nobody holds, or whose lease has lapsed.
func unleased(s *schema.Schema) string {
	return "(state > " + Abandoned.String() + " OR due_ms <= " + s.Syntax.Now + ")"
}

// selectKeys begins a query for the keys of entries that are looked up by key.
func selectKeys(s *schema.Schema) string {
	return "SELECT " + s.Side.SelectKey + " FROM " + s.Side.ByKey + " WHERE "
}

// StateOfRow returns a subquery, for a query on the user's table, that gives the state of the row's entry or NULL.
// Unlike NOT EXISTS it is always one probe per row, whatever the statistics say.
func StateOfRow(s *schema.Schema) string {
	terms := make([]string, len(s.Key))
	for i, ref := range s.Table.KeyRefs {
		terms[i] = "lastcall_entry." + s.Side.KeyRefs[i] + " = " + ref
	}
	return "(SELECT state FROM " + s.Side.Name + " lastcall_entry WHERE " + strings.Join(terms, " AND ") + ")"
}

// NoneAfter returns the condition that no entry has a key beyond k. The ORDER BY makes it one step in the index, whatever the statistics say.
func NoneAfter(s *schema.Schema, st *dialect.Statement, k *key.Key) string {
	refs := lists.Map(s.Side.KeyRefs, func(ref string) string { return "lastcall_next." + ref })
	return "(SELECT state FROM " + s.Side.Name + " lastcall_next WHERE " + st.After(refs, k) + " ORDER BY " + lists.Commas(refs) + " LIMIT 1) IS NULL"
}

// AllKeys returns a subquery for the keys of all entries.
func AllKeys(s *schema.Schema) string {
	return "(SELECT " + lists.Commas(s.Side.KeyRefs) + " FROM " + s.Side.Name + ")"
}
