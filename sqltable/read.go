package sqltable

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// readSpec is a select list, and where in it each thing is. The key comes first.
type readSpec struct {
	exprs          []string
	version, group int // -1 if absent
	watched        []watchedColumn
	outputs        []int
	// size is the SQL for the bytes in the row's long columns, or "".
	size string
}

type watchedColumn struct {
	at int
	// marked says that Done sets the column, so it changes even if the work does not.
	marked bool
}

// newReadSpec reads the fingerprint, and as asked the content and the delivered values.
func (l *layout) newReadSpec(content, values bool) *readSpec {
	spec := &readSpec{exprs: mapped(l.key, l.exact), version: -1, group: -1}
	place := func(expr string) int {
		if !slices.Contains(spec.exprs, expr) {
			spec.exprs = append(spec.exprs, expr)
		}
		return slices.Index(spec.exprs, expr)
	}
	if l.version != nil {
		spec.version = place(l.zoneless(l.version))
	}
	var sizes []string
	for _, c := range l.inputs {
		if content && slices.Contains(l.watched, c) {
			spec.watched = append(spec.watched, watchedColumn{place(l.zoneless(c)), l.done.mentions(c)})
		}
		if content && c.size != "" && !slices.Contains(l.key, c) {
			sizes = append(sizes, "coalesce("+fmt.Sprintf(c.size, l.ref(c))+", 0)")
		}
	}
	spec.size = strings.Join(sizes, " + ")
	if values {
		spec.outputs = mapped(l.outputs, func(o output) int { return place(o.sql) })
		if l.group != nil {
			spec.group = place(l.exact(l.group))
		}
	}
	return spec
}

// zoneless reads a column so that every session sees the same value.
func (l *layout) zoneless(c *column) string {
	if c.zoned && l.syntax.name == MySQL {
		return "UNIX_TIMESTAMP(" + l.ref(c) + ")"
	}
	return l.ref(c)
}

// snapshot is what one read says of a pending row.
type snapshot struct {
	// fingerprint tells this row from a later one with the same key. It is 0 where nothing can.
	fingerprint int64
	// content changes with any edit of what is delivered; steady ignores what Done sets.
	content, steady int64
	group           int64
	ungrouped       bool
	size            int
	// err says why the row cannot be delivered.
	err error
}

func (l *layout) snapshotOf(spec *readSpec, k key, cells []cell) (snap snapshot) {
	version, content, steady := newHash(), newHash(), newHash()
	if spec.version >= 0 {
		version = hashValue(cells[spec.version].value)
	}
	for _, w := range spec.watched {
		h := uint64(hashValue(cells[w.at].value))
		if content = content.number(h); !w.marked {
			steady = steady.number(h)
		}
	}
	snap.content, snap.steady = int64(content.number(uint64(version))), int64(steady.number(uint64(version)))
	if l.rel.reusesKeys {
		snap.fingerprint = snap.content
	} else if l.version != nil {
		snap.fingerprint = int64(version)
	}
	if spec.group >= 0 {
		snap.group, snap.ungrouped = l.groupOf(k, cells[spec.group].value), cells[spec.group].value == nil
	}
	for _, at := range spec.outputs {
		switch v := cells[at].value.(type) {
		case string:
			snap.size += len(v)
		case []byte:
			snap.size += len(v)
		default:
			snap.size += 8
		}
	}
	if snap.size > l.cfg.MaxRowBytes {
		snap.err = l.tooLarge(snap.size)
	}
	return snap
}

func (l *layout) tooLarge(size int) error {
	return fmt.Errorf("the row has %d bytes, over the limit of %d; deliver fewer columns, or raise MaxRowBytes (max_row_bytes)", size, l.cfg.MaxRowBytes)
}

// groupOf hashes a row's group. A row without one is a group by itself.
func (l *layout) groupOf(k key, value any) int64 {
	if value == nil {
		return int64(newHash().text("\x00").number(uint64(k.n)).text(k.parts))
	}
	if l.group.foldsCase {
		value = strings.TrimRight(strings.ToLower(fmt.Sprintf("%s", value)), " ")
	}
	return int64(hashValue(value))
}

// scanned is the current row of a read. It is nil for a row too large to read.
type scanned struct {
	rows  *sql.Rows
	cells []cell
}

// readRows visits those of the rows that are still pending. A row over the size limit is never loaded.
func (l *layout) readRows(ctx context.Context, q querier, spec *readSpec, keys []key, lock string, visit func(key, snapshot, *scanned)) error {
	if len(keys) == 0 {
		return nil
	}
	from := func(a *args, sizeTest string) string {
		clause := " FROM " + l.tableByKey + " WHERE " + a.rows(keys) + " AND " + l.stillPending
		if spec.size != "" {
			clause += " AND " + spec.size + sizeTest + a.int(int64(l.cfg.MaxRowBytes))
		}
		return clause + lock
	}
	a := l.args()
	query := "SELECT " + list(spec.exprs) + from(a, " <= ")
	rows, err := q.QueryContext(ctx, query, a.values...)
	if err != nil {
		return err
	}
	defer rows.Close()
	cells, dest := newCells(len(spec.exprs))
	current, seen := &scanned{rows, cells}, 0
	for ; rows.Next(); seen++ {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		k := makeKey(l.key, cells)
		visit(k, l.snapshotOf(spec, k, cells), current)
	}
	if err := rows.Err(); err != nil || seen == len(keys) || spec.size == "" {
		return err
	}

	var size int
	var group cell
	groupSQL := "NULL"
	if spec.group >= 0 {
		groupSQL = spec.exprs[spec.group]
	}
	a = l.args()
	query = "SELECT " + l.selectKey + ", " + spec.size + ", " + groupSQL + from(a, " > ")
	return a.eachKey(ctx, q, query, func(k key) error {
		snap := snapshot{content: int64(size), err: l.tooLarge(size)}
		if l.rel.reusesKeys {
			snap.fingerprint = snap.content
		}
		if spec.group >= 0 {
			snap.group, snap.ungrouped = l.groupOf(k, group.value), group.value == nil
		}
		visit(k, snap, nil)
		return nil
	}, &size, &group)
}

// snapshots reads those of the rows that are still pending.
func (l *layout) snapshots(ctx context.Context, q querier, spec *readSpec, keys []key, lock string) (map[key]snapshot, error) {
	found := make(map[key]snapshot, len(keys))
	return found, l.readRows(ctx, q, spec, keys, lock, func(k key, snap snapshot, _ *scanned) { found[k] = snap })
}
