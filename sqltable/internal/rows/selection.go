package rows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/identity"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// Snapshot is what one read says of a pending row.
type Snapshot struct {
	// Row has its hashes.
	Row identity.Row
	// Steady is a hash of what is delivered, without what the mark sets.
	Steady int64
	Group  int64
	// Ungrouped says that the row's group is NULL.
	Ungrouped bool
	// Partition is the name of the row's partition. It is empty without partitions, and if the values were not read.
	Partition string
	// Size is about the bytes in its delivered values.
	Size int
	// Err says why the row cannot be delivered.
	Err error
}

// depth is how much of a row a selection reads.
type depth int

const (
	// versionOnly reads the key and the version.
	versionOnly depth = iota
	// withContent adds the columns whose change is an edit.
	withContent
	// withValues adds the group, the partition and all that is delivered.
	withValues
)

// absent is the place of something that is not selected.
const absent = -1

// selection is a select list, and where in it each thing is. The key comes first.
type selection struct {
	schema     *schema.Schema
	keyColumns []key.Column
	exprs      []string
	shape      *identity.Shape

	version, group, partition int
	watched                   []watchedColumn
	outputs                   []int
	// size is the SQL for the bytes in the row's long columns, or "".
	size string
}

type watchedColumn struct {
	at int
	// marked says that the mark sets the column, so it changes even if the work does not.
	marked bool
}

func newSelection(s *schema.Schema, d depth) *selection {
	sel := &selection{schema: s, keyColumns: dialect.KeyColumns(s.Key), exprs: lists.Map(s.Key, s.Exact), version: absent, group: absent, partition: absent}
	if s.Version != nil {
		sel.version = sel.place(s.Zoneless(s.Version))
	}
	var watched []identity.Column
	if d >= withContent {
		for _, c := range s.Watched {
			watched = append(watched, identity.Column{Name: c.Name, Type: c.Type})
			sel.watched = append(sel.watched, watchedColumn{at: sel.place(s.Zoneless(c)), marked: s.Done.Mentions(c)})
		}
		sel.size = sizeOf(s)
	}
	var version *identity.Column
	if s.Version != nil {
		version = &identity.Column{Name: s.Version.Name, Type: s.Version.Type}
	}
	sel.shape = identity.NewShape(watched, version, s.Relation.ReusesKeys)
	if d == withValues {
		sel.outputs = lists.Map(s.Outputs, func(o schema.Output) int { return sel.place(o.SQL) })
		if s.Group != nil {
			sel.group = sel.place(s.Exact(s.Group))
		}
		if s.Partition != nil {
			sel.partition = sel.place(s.Exact(s.Partition))
		}
	}
	return sel
}

// place returns where an expression is in the list, and adds it if it is new.
func (sel *selection) place(expr string) int {
	if !slices.Contains(sel.exprs, expr) {
		sel.exprs = append(sel.exprs, expr)
	}
	return slices.Index(sel.exprs, expr)
}

func sizeOf(s *schema.Schema) string {
	var sizes []string
	for _, c := range s.Inputs {
		if c.SizeFormat != "" && !slices.Contains(s.Key, c) {
			sizes = append(sizes, "coalesce("+fmt.Sprintf(c.SizeFormat, s.Ref(c))+", 0)")
		}
	}
	return strings.Join(sizes, " + ")
}

// snapshot hashes a row that was read. The row keeps hashes, which must have room for the shape's width.
func (sel *selection) snapshot(k key.Key, values []any, hashes []key.Hash) (snap Snapshot) {
	steady := key.NewHash()
	for i, w := range sel.watched {
		hashes[i] = key.HashValue(values[w.at])
		if !w.marked {
			steady = steady.Number(uint64(hashes[i]))
		}
	}
	if sel.version != absent {
		version := key.HashValue(values[sel.version])
		hashes[len(sel.watched)] = version
		steady = steady.Number(uint64(version))
	}
	snap.Row, snap.Steady = sel.shape.Read(hashes), int64(steady)
	if sel.group != absent {
		snap.Group, snap.Ungrouped = sel.schema.GroupOf(k, values[sel.group]), values[sel.group] == nil
	}
	if sel.partition != absent {
		snap.Partition = sel.schema.PartitionOf(values[sel.partition])
	}
	for _, at := range sel.outputs {
		snap.Size += bytesIn(values[at])
	}
	if snap.Size > sel.schema.Config.MaxRowBytes {
		snap.Err = sel.tooLarge(snap.Size)
	}
	return snap
}

// unread describes a row of which only the size and the group were read.
func (sel *selection) unread(k key.Key, size int, group any) Snapshot {
	snap := Snapshot{Size: size}
	if size > sel.schema.Config.MaxRowBytes {
		snap = Snapshot{Row: sel.shape.Oversized(size), Err: sel.tooLarge(size)}
	}
	if sel.group != absent {
		snap.Group, snap.Ungrouped = sel.schema.GroupOf(k, group), group == nil
	}
	return snap
}

func bytesIn(value any) int {
	switch v := value.(type) {
	case string:
		return len(v)
	case []byte:
		return len(v)
	}
	return 8
}

func (sel *selection) tooLarge(size int) error {
	return fmt.Errorf("the row has %d bytes, over the limit of %d; deliver fewer columns, or raise MaxRowBytes (max_row_bytes)",
		size, sel.schema.Config.MaxRowBytes)
}
