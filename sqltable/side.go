package sqltable

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall"
)

// sideFormat is the version of the side table's layout. A change to it needs a migration.
const sideFormat = 1

const sidePrivileges = "SELECT, INSERT, UPDATE, DELETE"

// state is an entry's state. The values are stored.
//
//	(no entry) ──▶ claimed ──▶ (no entry: the row is marked)
//	                  │ ▲
//	  hand-back       ▼ │ when due
//	  or lapse ──▶ returned, suspect, held, waiting        dead ──▶ returned (retried or edited)
type state int

const (
	stateClaimed   state = 1 // leased until due_ms
	stateAlone     state = 2 // leased, and running alone in its process
	stateAbandoned state = 3 // leased by a handler that outlived its stop; the lapse is no crash
	stateReturned  state = 4 // free from due_ms
	stateSuspect   state = 5 // free, but it was running in more than one crash
	stateHeld      state = 6 // free, but not its group's first when last looked at
	stateWaiting   state = 7 // failed; the next attempt is at due_ms
	stateDead      state = 8 // died at due_ms
)

func (s state) String() string { return strconv.Itoa(int(s)) }

const entryColumns = `  state smallint NOT NULL,
  token bigint NOT NULL,
  due_ms bigint NOT NULL,
  seed bigint NOT NULL,
  fingerprint bigint,
  content bigint,
  row_group bigint,
  claimed_group bigint,
  attempts integer,
  crashes integer,
  lone_crashes integer,
  changes integer,
  last_error text`

// sideSpec is what a dialect needs to write a side table's DDL.
type sideSpec struct {
	name, quoted        string
	body, comment       string
	ordered, integerKey bool
}

// maxSideName leaves room, within Postgres' 63 bytes, for the names of the indexes.
const maxSideName = 56

var unsafeInName = regexp.MustCompile(`[^a-z0-9_]`)

// defaultSideName is distinct for distinct task names, whatever they hold.
func defaultSideName(task string) string {
	plain := "lastcall_" + task
	name := unsafeInName.ReplaceAllString(strings.ToLower(plain), "_")
	if name == plain && len(name) <= maxSideName {
		return name
	}
	return fmt.Sprintf("%.*s_%08x", maxSideName-9, name, uint32(newHash().text(task)))
}

func (r *resolver) resolveSide() {
	r.sideSchema, r.sideName = r.rel.schema, defaultSideName(r.task)
	if r.cfg.SideTable != "" {
		schema, name, err := splitTableName("SideTable", r.cfg.SideTable)
		switch {
		case err != nil:
			r.faults = append(r.faults, err)
		case len(name) > 63:
			r.add("SideTable", "%q is longer than the 63 bytes that every database keeps; shorten it", name)
		case r.syntax.name == SQLite && schema != "" && !strings.EqualFold(schema, "main"):
			r.add("SideTable", "on SQLite it must be in the same file as the table; drop %q", schema)
		case r.syntax.name == SQLite:
			r.sideName = name
		default:
			r.sideSchema, r.sideName = cmp.Or(schema, r.sideSchema), name
		}
	}
	r.side = r.syntax.qualify(r.sideSchema, r.sideName)
	if r.sideByKey = r.side; r.syntax.name == MySQL {
		r.sideByKey += " FORCE INDEX (PRIMARY)"
	}
	var selected []string
	for i, c := range r.key {
		r.sideKey = append(r.sideKey, "key_"+strconv.Itoa(i+1))
		selected = append(selected, r.dialect.exact(c, r.sideKey[i]))
	}
	r.selectSideKey = list(selected)
}

// sideIdentity is what a side table records of its task, in its comment.
func (l *layout) sideIdentity() url.Values {
	identity := url.Values{"format": {strconv.Itoa(sideFormat)}, "table": {l.rel.name}, "key": namesOf(l.key)}
	if l.group != nil {
		identity.Set("ordered_by", l.group.Name)
	}
	return identity
}

func parseSideComment(comment string) (url.Values, bool) {
	query, ours := strings.CutPrefix(comment, "lastcall ")
	identity, err := url.ParseQuery(query)
	return identity, ours && err == nil && identity.Has("format")
}

func (l *layout) sideDDL() []string {
	var body strings.Builder
	for i, c := range l.key {
		fmt.Fprintf(&body, "  %s %s NOT NULL,\n", l.sideKey[i], c.definition)
	}
	return l.dialect.sideDDL(sideSpec{
		name:       l.sideName,
		quoted:     l.side,
		body:       body.String() + entryColumns + ",\n  PRIMARY KEY (" + list(l.sideKey) + ")",
		comment:    "lastcall " + l.sideIdentity().Encode(),
		ordered:    l.group != nil,
		integerKey: len(l.key) == 1 && l.key[0].dense,
	})
}

// checkSide reports whether the side table exists, and refuses one that was made for something else.
func (l *layout) checkSide(ctx context.Context, db *sql.DB) (exists bool, err error) {
	refuse := func(format string, args ...any) (bool, error) {
		return true, &lastcall.ConfigError{Field: "SideTable", Problem: l.side + " " + fmt.Sprintf(format, args...)}
	}
	rel, err := l.dialect.describe(ctx, db, l.sideSchema, l.sideName)
	if err != nil && l.dialect.classify(err) == classDenied {
		return refuse("cannot be read: %v; run: %s", err, l.dialect.grant(ctx, db, "CREATE", l.side))
	}
	if rel == nil || err != nil {
		return false, err
	}
	found, ours := parseSideComment(rel.comment)
	if !ours {
		return refuse("exists, but lacks the comment that marks a side table; name another, or create it with the statements that check prints")
	}
	if format, err := strconv.Atoi(found.Get("format")); err != nil || format != sideFormat {
		return refuse("has format %s, from a newer lastcall than this one, which reads format %d; upgrade", found.Get("format"), sideFormat)
	}
	for _, field := range []string{"table", "key", "ordered_by"} {
		if want := l.sideIdentity()[field]; !slices.Equal(found[field], want) {
			return refuse("was made for %s %q, not %q; name another side table, or stop the task everywhere and drop this one, which forgets its delivery ids and dead rows",
				field, list(found[field]), list(want))
		}
	}
	if rel.unfit != "" {
		return refuse("cannot be used: %s", rel.unfit)
	}
	for i, c := range l.key {
		if own := rel.column(l.sideKey[i]); own == nil || l.syntax.name != SQLite && own.definition != c.definition {
			return refuse("does not follow the type of the key; alter its column %s to %s", l.sideKey[i], c.definition)
		}
	}

	a := l.args()
	for _, statement := range []string{
		"INSERT INTO " + l.side + " (token) SELECT token FROM " + l.side + " WHERE 1 = 0",
		"UPDATE " + l.side + " SET token = token WHERE 1 = 0",
		"DELETE FROM " + l.side + " WHERE 1 = 0",
	} {
		if err := a.try(ctx, db, statement); err != nil && l.dialect.classify(err) == classDenied {
			return refuse("cannot be used: %v; run: %s", err, l.dialect.grant(ctx, db, sidePrivileges, l.side))
		} else if err != nil {
			return true, err
		}
	}
	return true, nil
}

// ensureSide creates the side table if there is none. No DDL runs when there is.
func (s *store) ensureSide(ctx context.Context) error {
	if exists, err := s.checkSide(ctx, s.db); exists || err != nil {
		return err
	}
	createErr := s.write(ctx, txOptions{unlocked: true}, func(ctx context.Context, tx *sql.Tx) error {
		for _, statement := range s.sideDDL() {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
	exists, err := s.checkSide(ctx, s.db) // a peer may have been quicker
	if exists || err != nil {
		return err
	}
	if createErr == nil {
		createErr = errors.New("it is not in the catalogue")
	}
	problem := fmt.Sprintf("%s cannot be created: %v", s.side, createErr)
	switch s.dialect.classify(createErr) {
	case classOutage:
		return errors.New(problem)
	case classDenied:
		problem += "; run: " + s.dialect.grant(ctx, s.db, "CREATE", s.side) + "; or have it created with the statements that check prints"
	default:
	}
	return &lastcall.ConfigError{Field: "SideTable", Problem: problem}
}

// deleteEntries and deleteRows begin a DELETE by key. MySQL takes an index hint only in this form.
func (l *layout) deleteEntries() string { return deleteFrom(l.side, l.sideByKey) }
func (l *layout) deleteRows() string    { return deleteFrom(l.table, l.tableByKey) }

func deleteFrom(table, hinted string) string {
	if table == hinted {
		return "DELETE FROM " + table + " WHERE "
	}
	return "DELETE " + table + " FROM " + hinted + " WHERE "
}

// entryOfRow returns a subquery for the state of the entry of the user's row, NULL if it has none.
// Unlike NOT EXISTS it is always one probe per row, whatever the statistics say.
func (l *layout) entryOfRow() string {
	terms := make([]string, len(l.key))
	for i, ref := range l.keyRefs {
		terms[i] = "lastcall_entry." + l.sideKey[i] + " = " + ref
	}
	return "(SELECT state FROM " + l.side + " lastcall_entry WHERE " + strings.Join(terms, " AND ") + ")"
}
