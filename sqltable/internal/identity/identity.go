// Package identity tells whether a row is still the one that an entry was made for.
//
// A delivery id stands for one piece of work. A receiver drops what it has seen, so an id wrongly kept loses a row,
// and an id wrongly renewed repeats one. A change of the schema or the config is no edit, so two readings
// of a row are compared only in the columns that both cover.
//
// The hashes are stored, so how they are made is part of the side table's format.
package identity

import (
	"database/sql"
	"maps"

	"github.com/lastcall/lastcall/sqltable/internal/key"
)

// Column is a column that is hashed.
type Column struct{ Name, Type string }

// Shape is the columns that one schema hashes.
type Shape struct {
	// tags name the watched columns, and then the version if there is one. A column whose type changes gets a new tag.
	tags      []uint32
	watched   int
	versioned bool
	// byContent says that the fingerprint covers the watched columns too.
	byContent bool
	// ID stands for the columns that the fingerprint covers.
	ID int64
}

// NewShape returns the shape of a table. version is nil if there is none. reusesKeys says that only its content tells a row from a later one.
func NewShape(watched []Column, version *Column, reusesKeys bool) *Shape {
	s := &Shape{watched: len(watched), versioned: version != nil, byContent: reusesKeys}
	tag := func(role string, c Column) uint32 {
		return fold(key.NewHash().Text(role + "\x00" + c.Name + "\x00" + c.Type))
	}
	for _, c := range watched {
		s.tags = append(s.tags, tag("watched", c))
	}
	if version != nil {
		s.tags = append(s.tags, tag("version", *version))
	}
	id := key.NewHash()
	for _, tag := range s.tags[s.fingerprintFrom():] {
		id = id.Number(uint64(tag))
	}
	s.ID = int64(id)
	return s
}

// Width is the number of hashes in a [Row].
func (s *Shape) Width() int { return len(s.tags) }

// fingerprintFrom is the place of the first column that the fingerprint covers.
func (s *Shape) fingerprintFrom() int {
	if s.byContent {
		return 0
	}
	return s.watched
}

func fold(h key.Hash) uint32 { return uint32(h ^ h>>32) }

// Row is one reading of a row.
type Row struct {
	// Fingerprint tells this row from a later one with the same key. It is 0 where nothing can.
	Fingerprint int64
	// Content changes with any edit of what is delivered.
	Content int64

	shape *Shape
	// hashes has one for each of the shape's tags. It is nil for a row that was too large to read.
	hashes []key.Hash
}

// Read returns a row from the hashes of its watched columns and then its version. It keeps the slice.
func (s *Shape) Read(hashes []key.Hash) Row {
	row := Row{shape: s, hashes: hashes}
	row.Content = row.contentOfFirst(s.watched)
	if s.byContent {
		row.Fingerprint = row.Content
	} else if s.versioned {
		row.Fingerprint = int64(row.version())
	}
	return row
}

// Oversized returns a row that was too large to read. Its size stands for its content.
func (s *Shape) Oversized(size int) Row {
	row := Row{shape: s, Content: int64(size)}
	if s.byContent {
		row.Fingerprint = row.Content
	}
	return row
}

func (r Row) version() key.Hash {
	if r.shape.versioned {
		return r.hashes[r.shape.watched]
	}
	return key.NewHash()
}

// contentOfFirst is the content that the row would have if only its first n columns were watched.
func (r Row) contentOfFirst(n int) int64 {
	content := key.NewHash()
	for _, h := range r.hashes[:n] {
		content = content.Number(uint64(h))
	}
	return int64(content.Number(uint64(r.version())))
}

// Stamp is what an entry stores of its row. An entry from an earlier release, or in a side table without the optional columns, has only the first two fields.
type Stamp struct {
	Fingerprint, Content sql.NullInt64
	// Shape is the ID of the shape that Fingerprint was made for.
	Shape   sql.NullInt64
	Columns Columns
	// Storage identifies the table's storage when Columns were read. It changes when the table is truncated or made again.
	Storage sql.NullInt64
}

// Stamp returns what to store of the row. It keeps what old says of columns that this shape lacks, for processes that have them.
func (r Row) Stamp(old Stamp, storage sql.NullInt64) Stamp {
	valid := func(n int64) sql.NullInt64 { return sql.NullInt64{Int64: n, Valid: true} }
	stamp := Stamp{Fingerprint: valid(r.Fingerprint), Content: valid(r.Content), Shape: valid(r.shape.ID), Storage: storage}
	if r.hashes == nil {
		return stamp
	}
	// After an edit, what old says of the other columns may be out of date too.
	if !r.differs(old.Columns, 0) {
		stamp.Columns = maps.Clone(old.Columns)
	}
	if stamp.Columns == nil {
		stamp.Columns = make(Columns, len(r.hashes))
	}
	for i, tag := range r.shape.tags {
		stamp.Columns[tag] = fold(r.hashes[i])
	}
	return stamp
}

// differs reports whether the row disagrees with stored hashes, in any column from a place on that both have.
func (r Row) differs(stored Columns, from int) bool {
	for i := from; i < len(r.hashes); i++ {
		if h, known := stored[r.shape.tags[i]]; known && h != fold(r.hashes[i]) {
			return true
		}
	}
	return false
}

// hadContent reports whether the row had this content before columns were added at the end of the table.
// It is all that can be known of a hash that does not say which columns it covers.
func (r Row) hadContent(content int64) bool {
	for n := 0; r.hashes != nil && n < r.shape.watched; n++ {
		if r.contentOfFirst(n) == content {
			return true
		}
	}
	return false
}

// NewVersionOf reports whether the row's fingerprint has changed since it was stamped. It is then new work, with a new id.
func (r Row) NewVersionOf(stamp Stamp) bool {
	switch s := r.shape; {
	case !s.versioned && !s.byContent, !stamp.Fingerprint.Valid, stamp.Fingerprint.Int64 == r.Fingerprint:
		return false
	case !stamp.Shape.Valid:
		return !s.byContent || !r.hadContent(stamp.Fingerprint.Int64)
	case stamp.Shape.Int64 == s.ID:
		return true
	default:
		return r.differs(stamp.Columns, s.fingerprintFrom())
	}
}

// EditedSince reports whether anything that is delivered has changed since the row was stamped.
func (r Row) EditedSince(stamp Stamp) bool {
	switch {
	case stamp.Content.Valid && stamp.Content.Int64 == r.Content:
		return false
	case stamp.Columns != nil && r.hashes != nil:
		return r.differs(stamp.Columns, 0)
	default:
		return stamp.Content.Valid && !r.hadContent(stamp.Content.Int64)
	}
}

// Replaces reports whether this is a different row under the old key, in a table that was truncated or made again.
// It takes both a new storage and a new content, since either changes alone for innocent reasons.
func (r Row) Replaces(stamp Stamp, storage sql.NullInt64) bool {
	return stamp.Storage.Valid && storage.Valid && stamp.Storage != storage && r.EditedSince(stamp)
}

// NewVersionSince is NewVersionOf for an earlier reading by this process.
func (r Row) NewVersionSince(earlier Row) bool {
	return earlier.shape != nil && r.Fingerprint != earlier.Fingerprint && r.NewVersionOf(earlier.Stamp(Stamp{}, sql.NullInt64{}))
}

// Known reports whether the row was read at all.
func (r Row) Known() bool { return r.shape != nil }
