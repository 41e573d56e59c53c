package side

import (
	"database/sql"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/identity"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// storedStamp receives the columns of an entry's stamp.
type storedStamp struct {
	stamp  identity.Stamp
	hashes sql.NullString
}

// stampColumns is the select list for [storedStamp.dest]. A side table without the optional columns gives NULL for them.
func stampColumns(s *schema.Schema) string {
	if s.Side.Extended {
		return "fingerprint, content, shape, column_hashes, storage_id"
	}
	return "fingerprint, content, NULL, NULL, NULL"
}

func (s *storedStamp) dest() []any {
	return []any{&s.stamp.Fingerprint, &s.stamp.Content, &s.stamp.Shape, &s.hashes, &s.stamp.Storage}
}

func (s *storedStamp) value() identity.Stamp {
	stamp := s.stamp
	stamp.Columns = identity.ParseColumns(s.hashes)
	return stamp
}

// setFingerprint returns the assignments that store a stamp's fingerprint, with the shape that it was made for.
func setFingerprint(s *schema.Schema, st *dialect.Statement, stamp identity.Stamp) string {
	set := "fingerprint = " + nullable(st, stamp.Fingerprint)
	if s.Side.Extended {
		set += ", shape = " + nullable(st, stamp.Shape)
	}
	return set
}

// setColumns returns the assignments that store a stamp's column hashes and storage.
func setColumns(st *dialect.Statement, stamp identity.Stamp) string {
	hashes := "NULL"
	if text := stamp.Columns.Text(); text.Valid {
		hashes = st.SafeText(text.String)
	}
	return "column_hashes = " + hashes + ", storage_id = " + nullable(st, stamp.Storage)
}

// andColumns is setColumns after other assignments, or "" if the side table lacks those columns.
func andColumns(s *schema.Schema, st *dialect.Statement, stamp identity.Stamp) string {
	if !s.Side.Extended {
		return ""
	}
	return ", " + setColumns(st, stamp)
}

func nullable(st *dialect.Statement, n sql.NullInt64) string {
	if !n.Valid {
		return "NULL"
	}
	return st.Int(n.Int64)
}
