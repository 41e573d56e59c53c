package find

import (
	"context"
	"strconv"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/pace"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

const (
	// probeRows is how many keys a probe brings back.
	probeRows = 16
	// A probe that takes longer than slowProbe twice running has no index to serve it, and gets a hundredth of the time.
	slowProbe       = 10 * time.Millisecond
	slowProbeFactor = 100
)

// Probe is an idle task's cheap question whether any row at all is pending. It costs one statement, and no transaction.
type Probe struct {
	DB     *conn.DB
	Schema *schema.Schema
	runs   pace.Query
}

// Worthwhile reports whether to probe now. If not, a Finder's paced searches are the cheaper way.
func (p *Probe) Worthwhile() bool {
	return !p.runs.SlowerThan(slowProbe) || p.runs.Due(slowProbeFactor, 0)
}

// Run returns the first few pending rows, with or without entries.
func (p *Probe) Run(ctx context.Context) (keys []key.Key, err error) {
	s, began := p.Schema, time.Now()
	text := selectPending(s) + " ORDER BY " + lists.Commas(s.Table.KeyRefs) + " LIMIT " + strconv.Itoa(probeRows)
	err = p.DB.Direct(ctx, conn.Options{Job: "look for pending rows"}, func(ctx context.Context, q client.Querier) (err error) {
		keys, err = s.Statement().Keys(ctx, q, text)
		return err
	})
	p.runs.Record(time.Since(began))
	return keys, err
}
