// Package propose guesses a first config for a table, for lastcall init. It looks at
// the columns' names, at partial indexes and check constraints, and at the rows.
//
// A wrong guess must be harmless: it never proposes delete, and what it cannot
// tell is left empty, so that the file does not run until someone fills it in.
package propose

import (
	"context"
	"database/sql"

	"github.com/lastcall/lastcall/internal/database"
)

// Config returns a short commented config for the table of that name, and changes nothing in db.
// db was opened from u. The file gives url as its database, or URLVariable if url is empty.
func Config(ctx context.Context, db *sql.DB, u *database.URL, url, name string) (string, error) {
	r := &reader{db: db, kind: u.Kind, zone: u.Zone(), patience: queryTimeout}
	t, err := r.table(ctx, name)
	if err != nil {
		return "", err
	}
	t.sideSchema = r.sideSchema(ctx)
	rows := &counter{reader: r, table: t}
	p := guess(t, func(condition string) bool { return rows.any(ctx, condition) })
	text := write(url, t, p, func(condition string) string { return rows.describe(ctx, condition) })
	return text, ctx.Err()
}
