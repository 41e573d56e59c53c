package dialect

import (
	"strings"
	"time"
)

// Kind says how to read what a driver gives for a column.
type Kind int

const (
	Text Kind = iota
	// Dynamic means that each value has its own type, as on SQLite.
	Dynamic
	Integer
	Float
	Decimal
	Bool
	Binary
	JSON
	Date
	Time

	// The kinds below occur only in a [Form].

	// ShortFloat is a float of four bytes.
	ShortFloat
	// Instant is a time that is read as decimal seconds since 1970.
	Instant
	// PackedJSON is SQLite's binary JSON.
	PackedJSON
)

// Form says how a column or an expression is read for delivery, and as a parameter.
//
// It is apart from [Column.Kind], which decides how keys and hashes are read. Those are stored, so they must stay as they are
// even where the value is wrong, while a Form may be corrected.
type Form struct {
	// Kind is that of the value, or of an array's elements.
	Kind  Kind
	Array bool
	// Compound says that the database's own conversion to JSON would take the array's elements apart.
	Compound bool
	// Bits says that the value is a MySQL BIT, which is read as bytes but compares as a number.
	Bits bool
}

// Link says what the connection does to the values that pass through it. Its settings belong to
// the program that opened it, and keys and hashes depend on them, so lastcall works around them.
type Link struct {
	// Recodes says that text does not pass as UTF-8, so it has to travel as bytes.
	Recodes bool
	// Zone is where the driver takes a time without a zone to be. Nil is UTC.
	Zone *time.Location
	// TimesAsText says that the driver parses no times.
	TimesAsText bool
}

// kindOfType knows the type names of all three databases and their drivers.
func kindOfType(name string) Kind {
	switch bareType(name) {
	case "int2", "int4", "int8", "tinyint", "smallint", "mediumint", "int", "integer", "bigint", "year":
		return Integer
	case "float4", "float8", "float", "double", "real":
		return Float
	case "numeric", "decimal":
		return Decimal
	case "bool", "boolean":
		return Bool
	case "bytea", "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "bit", "geometry":
		return Binary
	case "json", "jsonb":
		return JSON
	case "date":
		return Date
	case "timestamp", "timestamptz", "datetime":
		return Time
	}
	return Text
}

// bareType returns a type's name in lower case, without its length or sign.
func bareType(name string) string {
	name = strings.TrimPrefix(strings.ToLower(name), "unsigned ")
	name, _, _ = strings.Cut(name, "(")
	return strings.TrimSpace(name)
}
