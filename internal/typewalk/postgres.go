package typewalk

import (
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/testenv"
)

var postgresBuiltIn = []Type{
	of("bool", "true", "true", "false", "false"),
	numbers("int2", "-32768"), numbers("int4", "2147483647"), numbers("int8", "-9223372036854775808", "9223372036854775807"),
	numbers("oid", "4294967295"), numbers("xid", "4294967295"), numbers("cid", "7"),
	of("float4", "16777216", "16777216", "0.1", "0.1", "'3.4028235e38'", "3.4028235e+38", "'1e-45'", "1e-45", "'-0'", "-0",
		"'NaN'", `"NaN"`, "'Infinity'", `"+Inf"`, "'-Infinity'", `"-Inf"`),
	of("float8", "0.30000000000000004", "0.30000000000000004", "1e15", "1000000000000000", "'5e-324'", "5e-324",
		"'1.7976931348623157e308'", "1.7976931348623157e+308", "'NaN'", `"NaN"`, "'-Infinity'", `"-Inf"`),
	texts("numeric", "12345678901234567890.123456789012345678900", "-0.10", "NaN"),
	texts("numeric(6,2)", "12.50"),
	of("bytea", `'\x00ff5c22'`, `"AP9cIg=="`, "''", `""`),

	of("text", "'Zoë'", `"Zoë"`, "'Ã©'", `"Ã©"`, "''", `""`, "'NULL'", `"NULL"`, `E'a\\ "{,}\n'`, `"a\\ \"{,}\n"`),
	texts("varchar(5)", "Zoë "), texts("bpchar(5)", "Zoë  "), texts(`"char"`, "a"), texts("name", "Zoë"), texts("refcursor", "a"),
	of("json", `'{"a": [1.10, "é"], "a": 2}'`, `{"a":[1.10,"é"],"a":2}`, "'null'", "null", `'[[1]]'`, "[[1]]"),
	of("jsonb", `'{"a": [1.10, "é"]}'`, `{"a":[1.10,"é"]}`, `'"a"'`, `"a"`),
	texts("jsonpath", `$."a"`), texts("xml", "<a>é</a>", "text"),
	texts("bit(1)", "1"), texts("bit(3)", "010"), texts("varbit", "", "101"),
	texts("uuid", "123e4567-e89b-12d3-a456-426655440000"),

	of("date", "'2024-02-29'", `"2024-02-29"`, "'infinity'", `"infinity"`, "'-infinity'", `"-infinity"`, "'0001-01-01'", `"0001-01-01"`,
		"'0044-03-15 BC'", `"-0043-03-15"`, "'5874897-12-31'", `"5874897-12-31"`),
	of("timestamp", postgresTimes...), of("timestamptz", postgresTimes...),
	texts("time", "24:00:00", "04:05:06.000007"), texts("timetz", "04:05:06+05:30"),
	texts("interval", "1 year 2 mons -3 days +04:05:06.000007"),

	texts("inet", "192.0.2.1", "2001:db8::1/64"), texts("cidr", "192.0.2.0/24"),
	texts("macaddr", "08:00:2b:01:02:03"), texts("macaddr8", "08:00:2b:01:02:03:04:05"),
	texts("point", "(1,2.5)"), texts("line", "{1,2,3}"), texts("lseg", "[(1,2),(3,4)]"), texts("box", "(3,4),(1,2)"),
	texts("path", "[(1,2),(3,4)]"), texts("polygon", "((1,2),(3,4),(5,1))"), texts("circle", "<(1,2),3>"),
	texts("tsvector", "'a':1 'é'"), texts("tsquery", "'a' & !'b'"),
	texts("int4range", "[1,3)", "empty"), texts("int8range", "(,3)"), texts("numrange", "[1.10,2]"),
	texts("daterange", "(,)"), texts("tsrange", "[-infinity,infinity]"), texts("tstzrange", "[-infinity,infinity]"),
	texts("int4multirange", "{[1,3),[5,7)}"), texts("int8multirange", "{}"), texts("nummultirange", "{[1.10,2]}"),
	texts("datemultirange", "{(,)}"), texts("tsmultirange", "{(,)}"), texts("tstzmultirange", "{(,)}"),
	of("int2vector", "'1 2'", "[1,2]"), of("oidvector", "'1 2'", "[1,2]"),
	texts("tid", "(1,2)"), texts("xid8", "18446744073709551615"), texts("pg_lsn", "16/B374D848"),
	texts("pg_snapshot", "10:20:10,14"), texts("txid_snapshot", "10:20:10,14"), texts("aclitem", "pg_monitor=r/pg_monitor"),
	texts("regclass", "pg_class"), texts("regcollation", `"C"`), texts("regconfig", "english"), texts("regdictionary", "simple"),
	texts("regnamespace", "public"), texts("regoper", "||/"), texts("regoperator", "+(integer,integer)"), texts("regproc", "now"),
	texts("regprocedure", "now()"), texts("regrole", "pg_monitor"), texts("regtype", "integer"),
}

var postgresTimes = []string{
	"'2024-02-03 04:05:06.000007'", `"2024-02-03T04:05:06.000007Z"`,
	"'1800-01-01 00:00:00'", `"1800-01-01T00:00:00Z"`,
	"'0044-03-15 12:00:00 BC'", `"-0043-03-15T12:00:00Z"`,
	"'12345-01-01 00:00:00'", `"12345-01-01T00:00:00Z"`,
	"'infinity'", `"infinity"`,
	"'-infinity'", `"-infinity"`,
}

// postgresCreated are the kinds of type that users make, with the statements that make them.
var postgresCreated = []Type{
	texts("mood", "sad", "très bien"), texts("pair", `(1,"a b")`, "(,)"),
	of("nested_doc", `'{"a": 1}'`, `{"a":1}`), of("nested_ratio", "0.1", "0.1"), of("prices", "'{1.10,NULL}'", `["1.10",null]`),
}

const postgresCreations = `CREATE TYPE mood AS ENUM ('sad', 'très bien'); CREATE TYPE pair AS (n integer, s text);
	CREATE DOMAIN doc AS jsonb; CREATE DOMAIN nested_doc AS doc; CREATE DOMAIN ratio AS real; CREATE DOMAIN nested_ratio AS ratio;
	CREATE DOMAIN prices AS numeric[]`

// postgresInternal are the types that accept no value from a client.
var postgresInternal = strings.Fields("pg_node_tree pg_ndistinct pg_dependencies pg_mcv_list pg_brin_bloom_summary pg_brin_minmax_multi_summary gtsvector")

func postgresTypes(t testing.TB, db *testenv.DB) []Type {
	t.Helper()
	names := db.Strings(`SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm') AND typname !~ '^_'`)
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(postgresInternal, name) })
	types := slices.DeleteFunc(slices.Clone(postgresBuiltIn), func(typ Type) bool {
		return strings.HasSuffix(typ.SQL, "multirange") && !slices.Contains(names, typ.SQL) // they came with version 14
	})
	types = append(types, texts("money", db.Strings("SELECT (-1234.5)::money")...))
	wantCovered(t, types, names)

	db.MustExec(postgresCreations)
	types = append(types, postgresCreated...)
	for _, typ := range slices.Clone(types) {
		if !strings.HasSuffix(typ.SQL, "vector") || typ.SQL == "tsvector" { // the other two are arrays already
			types = append(types, arrayOf(typ))
		}
	}
	return types
}

// arrayOf has a list of all the samples and a NULL, the same in two dimensions, and an empty one.
func arrayOf(element Type) Type {
	var sql, json string
	for _, s := range element.Samples {
		sql += "CAST(" + s.SQL + " AS " + element.SQL + "), "
		json += s.JSON + ","
	}
	sql, json = "ARRAY["+sql+"NULL::"+element.SQL+"]", "["+json+"null]"
	return of(element.SQL+"[]", sql, json, "ARRAY["+sql+", "+sql+"]", "["+json+","+json+"]", "'{}'", "[]")
}
