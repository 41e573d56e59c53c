// Package typewalk is for tests. It has edge values for every built-in type of each database, with the JSON that each must become.
package typewalk

import (
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/testenv"
)

// Type is a column type with its samples.
type Type struct {
	// SQL is the type as CREATE TABLE takes it.
	SQL     string
	Samples []Sample
}

// Sample is an SQL expression, and its value in JSON.
type Sample struct{ SQL, JSON string }

// of takes pairs of SQL and JSON.
func of(typ string, pairs ...string) Type {
	t := Type{SQL: typ}
	for pair := range slices.Chunk(pairs, 2) {
		t.Samples = append(t.Samples, Sample{pair[0], pair[1]})
	}
	return t
}

// texts takes values that arrive as the strings that they are written as.
func texts(typ string, values ...string) Type {
	t := Type{SQL: typ}
	for _, v := range values {
		t.Samples = append(t.Samples, Sample{"'" + strings.ReplaceAll(v, "'", "''") + "'", `"` + strings.ReplaceAll(v, `"`, `\"`) + `"`})
	}
	return t
}

// numbers takes values that arrive as the numbers that they are written as.
func numbers(typ string, values ...string) Type {
	t := Type{SQL: typ}
	for _, v := range values {
		t.Samples = append(t.Samples, Sample{"'" + v + "'", v})
	}
	return t
}

// Types returns the types that db's server has, and creates those that need it.
// It fails the test if the server lists a built-in type that has no samples.
func Types(t testing.TB, db *testenv.DB) []Type {
	t.Helper()
	switch db.Kind {
	case testenv.Postgres:
		return postgresTypes(t, db)
	case testenv.MySQL:
		return mysqlTypes(t, db)
	default:
		return sqliteTypes
	}
}

// Insert runs an INSERT of samples, in a session that takes them all and reads times as UTC.
func Insert(t testing.TB, db *testenv.DB, statement string) {
	t.Helper()
	conn, err := db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	settings := db.Pick("SELECT 1", "SET TimeZone = 'UTC'", "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'")
	for _, s := range []string{settings, statement} {
		if _, err := conn.ExecContext(t.Context(), s); err != nil {
			t.Fatalf("%.200s: %v", s, err)
		}
	}
}

// CanBeKey reports whether the type can be part of a key.
func CanBeKey(db *testenv.DB, typ Type) bool {
	switch db.Kind {
	case testenv.Postgres:
		_, err := db.Exec("SELECT NULL::" + typ.SQL + " ORDER BY 1")
		return err == nil && !strings.HasSuffix(typ.SQL, "[]") && !strings.HasSuffix(typ.SQL, "vector") && typ.SQL != "prices" && typ.SQL != "pair"
	case testenv.MySQL:
		unfit := func(part string) bool { return strings.Contains(typ.SQL, part) }
		return !slices.ContainsFunc(strings.Fields("float double bit text blob json geometry point line polygon"), unfit)
	default: // a blob in a key is taken for text if the column has a type for text
		typed := !slices.Contains([]string{"", "integer", "real", "text", "blob"}, typ.SQL)
		isBlob := func(s Sample) bool { return strings.HasPrefix(s.SQL, "x'") || strings.Contains(s.SQL, "blob") }
		return !typed || !slices.ContainsFunc(typ.Samples, isBlob)
	}
}

// wantCovered fails the test for each of a server's type names that begins no type's SQL.
func wantCovered(t testing.TB, types []Type, names []string) {
	t.Helper()
	for _, name := range names {
		covers := func(typ Type) bool {
			first := strings.FieldsFunc(typ.SQL, func(r rune) bool { return r == '(' || r == ' ' })[0]
			return strings.EqualFold(strings.Trim(first, `"`), name)
		}
		if !slices.ContainsFunc(types, covers) {
			t.Errorf("the server has the type %s, for which there are no samples", name)
		}
	}
}
