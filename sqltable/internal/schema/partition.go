package schema

import (
	"strings"

	"github.com/lastcall/lastcall/internal/partition"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
)

// PartitionOf names a row's partition, given the value of Exact(Partition).
func (s *Schema) PartitionOf(value any) string {
	if value == nil {
		return partition.Null
	}
	name := key.Make(dialect.KeyColumns([]*dialect.Column{s.Partition}), []any{value}).String()
	if s.Partition.FoldsCase {
		return strings.TrimRight(strings.ToLower(name), " ")
	}
	return name
}
