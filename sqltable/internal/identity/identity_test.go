package identity

import (
	"database/sql"
	"maps"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/sqltable/internal/key"
)

// read returns a row from pairs such as "body=hello". A column named v is the version, and one written n:text has that type.
func read(reusesKeys bool, pairs ...string) Row {
	var watched []Column
	var version *Column
	var hashes, versionHash []key.Hash
	for _, pair := range pairs {
		column, value, _ := strings.Cut(pair, "=")
		name, kind, _ := strings.Cut(column, ":")
		if name == "v" {
			version, versionHash = &Column{name, kind}, []key.Hash{key.HashValue(value)}
		} else {
			watched, hashes = append(watched, Column{name, kind}), append(hashes, key.HashValue(value))
		}
	}
	return NewShape(watched, version, reusesKeys).Read(append(hashes, versionHash...))
}

func storage(n int64) sql.NullInt64 { return sql.NullInt64{Int64: n, Valid: true} }

func TestOnlyAColumnThatBothReadingsCoverShowsAnEdit(t *testing.T) {
	before := []string{"a=1", "b=2"}
	for _, c := range []struct {
		now    []string
		edited bool
	}{
		{[]string{"a=1", "b=2"}, false},
		{[]string{"a=1", "b=3"}, true},
		{[]string{"a=1", "b=2", "c=9"}, false},
		{[]string{"a=0", "b=2", "c=9"}, true},
		{[]string{"b=2"}, false},
		{[]string{"b=3"}, true},
		{[]string{"b=2", "a=1"}, false},
		{[]string{"a=1", "b:text=2.0"}, false},
		{[]string{"a=1", "b=2", "v=1"}, false},
	} {
		stamp, row := read(true, before...).Stamp(Stamp{}, storage(1)), read(true, c.now...)
		stamp.Columns = ParseColumns(stamp.Columns.Text())
		if row.EditedSince(stamp) != c.edited || row.NewVersionOf(stamp) != c.edited || row.NewVersionSince(read(true, before...)) != c.edited {
			t.Errorf("%q after %q: want edited = %v", c.now, before, c.edited)
		}
		if row.Replaces(stamp, storage(1)) || row.Replaces(stamp, sql.NullInt64{}) || row.Replaces(stamp, storage(2)) != c.edited {
			t.Errorf("%q after %q: a row is replaced only with new storage and new content", c.now, before)
		}
	}
}

func TestWhereKeysAreNotReusedOnlyTheVersionMakesNewWork(t *testing.T) {
	stamp := read(false, "a=1", "v=1").Stamp(Stamp{}, storage(1))
	if read(false, "a=2", "v=1").NewVersionOf(stamp) || read(false, "a=2").NewVersionOf(stamp) || read(false, "a=2", "v:text=x").NewVersionOf(stamp) {
		t.Error("something other than the version renewed the id")
	}
	stamp.Columns = nil // as for a row that was in flight
	if !read(false, "a=1", "new=1", "v=2").NewVersionOf(stamp) {
		t.Error("a new version was missed beside a new column")
	}
}

func TestAStampWithoutColumnsSurvivesColumnsAddedAtTheEnd(t *testing.T) {
	whole := read(true, "a=1", "b=2").Stamp(Stamp{}, storage(1))
	stamp := Stamp{Fingerprint: whole.Fingerprint, Content: whole.Content}
	same, edited := read(true, "a=1", "b=2", "c=3", "d=4"), read(true, "a=1", "b=0", "c=3")
	if same.NewVersionOf(stamp) || same.EditedSince(stamp) || !edited.NewVersionOf(stamp) || !edited.EditedSince(stamp) {
		t.Error("an added column was not told from an edit")
	}
}

func TestTwoShapesSettleOnOneStamp(t *testing.T) {
	old, wider := read(true, "a=1", "b=2"), read(true, "a=1", "c=3")
	stamp := wider.Stamp(old.Stamp(Stamp{}, storage(1)), storage(1))
	if again := old.Stamp(stamp, storage(1)); !maps.Equal(again.Columns, stamp.Columns) || len(stamp.Columns) != 3 {
		t.Errorf("%v became %v", stamp.Columns, again.Columns)
	}
}

func FuzzParseColumns(f *testing.F) {
	f.Add(Columns{1: 2, 3: 4}.Text().String)
	f.Add("not base64")
	f.Fuzz(func(t *testing.T, text string) {
		columns := ParseColumns(sql.NullString{String: text, Valid: true})
		if again := ParseColumns(columns.Text()); !maps.Equal(again, columns) || (again == nil) != (columns == nil) {
			t.Errorf("%v became %v", columns, again)
		}
	})
}
