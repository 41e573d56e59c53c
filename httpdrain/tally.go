package httpdrain

import (
	"fmt"
	"net/url"

	"github.com/lastcall/lastcall/internal/scope"
)

// maxNamePart bounds the method and the path in a request's name.
const maxNamePart = 200

// open names r for the status and the report. The client chose that text, so it
// is escaped and bounded. The query is left out because it may hold secrets.
func (r *request) open() scope.Open {
	path := (&url.URL{Path: r.path}).EscapedPath()
	id := fmt.Sprintf("%.*s %.*s", maxNamePart, url.PathEscape(r.method), maxNamePart, path)
	return scope.Open{ID: id, Began: r.began, Lane: r.conn.lane}
}

// count records a request that is over.
func (t *tracker) count(r *request) {
	if t.cutOff.Load() {
		t.ledger.Lose(r.open())
	} else {
		t.finished.Add(1)
	}
}

// tally is read on demand, so that a request costs no lock shared with others.
func (t *tracker) tally() scope.Tally {
	tally := scope.Tally{Finished: t.finished.Load()}
	for _, c := range t.all() {
		c.mu.Lock()
		for _, r := range c.requests {
			tally.Running = append(tally.Running, r.open())
		}
		c.mu.Unlock()
	}
	return tally
}

// beginCutOff makes every request that ends from now on count as lost. It names
// at once the exchanges that have no handler to end them.
func (t *tracker) beginCutOff() {
	t.cutOff.Store(true)
	for _, c := range t.all() {
		c.mu.Lock()
		if c.state == busy && len(c.requests) == 0 {
			t.ledger.Lose(scope.Open{ID: fmt.Sprintf("unfinished request from %v", c.RemoteAddr()), Began: c.since})
		}
		c.mu.Unlock()
	}
}
