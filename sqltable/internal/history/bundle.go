package history

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// Outcome is what an entry tells of. The values are stored.
type Outcome string

// The outcomes of an attempt, and what a person can do with a dead row.
const (
	Done       Outcome = "done"
	Retry      Outcome = "retry"
	Dead       Outcome = "dead"
	HandedBack Outcome = "handed_back"
	Abandoned  Outcome = "abandoned"

	Revived Outcome = "revived"
	Skipped Outcome = "skipped"
)

// MaxText is how many bytes of a key, a reply or an error are kept.
const MaxText = 500

// Entry is one attempt at a row, or one thing that a person did to it.
type Entry struct {
	Key key.Key
	// Seed gives the delivery id.
	Seed            int64
	Attempt, Status int
	Outcome         Outcome
	Took            time.Duration
	Reply, Error    string
}

// A bundle is one row of the table: entries of one transaction that ended alike, and whose keys are neighbours.
// A row for each entry would cost a fast task up to half its rate.
type bundle struct {
	alike
	// deliveries is a JSON array of [delivery], less its closing bracket.
	deliveries []byte
}

type alike struct {
	block           int64
	attempt, status int
	outcome         Outcome
	reply, error    string
}

// delivery is what differs between the entries of a bundle.
type delivery struct {
	Key    string `json:"key"`
	ID     string `json:"id"`
	Micros int64  `json:"us"`
}

func bundled(s *schema.Schema, entries []Entry) (bundles []bundle) {
	place := map[alike]int{}
	for _, e := range entries {
		text := e.Key.String()
		shared := alike{blockOf(text), e.Attempt, e.Status, e.Outcome, e.Reply, e.Error}
		i, known := place[shared]
		opening := byte(',')
		if !known {
			i, place[shared], opening = len(bundles), len(bundles), '['
			bundles = append(bundles, bundle{alike: shared})
		}
		b := appendKey(append(bundles[i].deliveries, opening), s, text)
		b = append(append(append(b, `"id":"`...), key.DeliveryID(e.Seed, e.Key)...), `","us":`...)
		bundles[i].deliveries = append(strconv.AppendInt(b, e.Took.Microseconds(), 10), '}')
	}
	return bundles
}

// appendKey writes how a delivery with this key begins. Reading searches for just that text.
func appendKey(b []byte, s *schema.Schema, keyText string) []byte {
	quoted, _ := json.Marshal(storable(s, keyText)) // strings always encode
	return append(append(append(b, `{"key":`...), quoted...), ',')
}

// blockOf is what the index holds of a key: the same for 64 integers in a row, and otherwise a hash. It is stored, so it never changes.
func blockOf(keyText string) int64 {
	const blockBits = 6
	if n, err := strconv.ParseInt(keyText, 10, 64); err == nil {
		return n >> blockBits
	}
	return int64(key.NewHash().Text(keyText))
}

// storable leaves nothing in a text that could fail the transaction, and with it the outcome.
func storable(s *schema.Schema, text string) string {
	if s.Relation.Link.Recodes {
		return dialect.Capacity{Charset: "ascii"}.Fit(rows.Storable(text, MaxText))
	}
	return rows.Storable(text, MaxText)
}
