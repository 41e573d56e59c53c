package typewalk

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/testenv"
)

var mysqlShared = []Type{
	numbers("tinyint", "-128", "127"),
	numbers("boolean", "0", "1"),
	numbers("smallint unsigned", "65535"),
	numbers("mediumint", "-8388608"),
	numbers("int(5) zerofill", "7", "4294967295"),
	numbers("bigint", "-9223372036854775808", "9223372036854775807"),
	numbers("bigint unsigned", "1", "18446744073709551614", "18446744073709551615"),
	of("year", "0", "0", "1901", "1901", "2155", "2155"),
	numbers("float", "16777216", "0.1", "-1.2345678", "3.4028233e+38", "1e-37"),
	numbers("float(7,2)", "0.1", "12345.67"),
	numbers("double", "0.1", "0.30000000000000004", "1.7976931348623157e+308", "2.2250738585072014e-308"),
	texts("decimal(65,30)", "-12345678901234567890123456789012345.123456789012345678901234567890"),
	texts("decimal(6,2) unsigned", "12.50"),
	of("bit(1)", "0", "false", "1", "true"),
	of("bit(12)", "0", `"AAA="`, "49", `"ADE="`),
	of("bit(64)", "18446744073709551615", `"//////////8="`),

	texts("char(5)", "", "Zoë"),
	of("varchar(20) CHARSET utf8mb4", "'Zoë 🙂 '", `"Zoë 🙂 "`, "x'615c0027'", `"a\\\u0000'"`),
	texts("varchar(20) CHARSET latin1", "Zoë €", "Ã©"),
	texts("varchar(20) CHARSET utf16", "Zoë 🙂"),
	texts("varchar(20) CHARSET sjis", "日本語"),
	texts("tinytext", "Zoë"), texts("text", "Zoë"), texts("mediumtext", "Zoë"), texts("longtext", "{}"),
	texts("enum('2','1','é','')", "1", "é", ""),
	texts("set('a','b')", "", "a,b"),
	of("json", `'{"a": [1, "é🙂"]}'`, `{"a":[1,"é🙂"]}`, "'null'", "null", `'"a"'`, `"a"`, "'18446744073709551615'", "18446744073709551615"),
	of("binary(3)", "x'ff'", `"/wAA"`),
	of("varbinary(3)", "x''", `""`, "x'5c2700'", `"XCcA"`, "'12'", `"MTI="`),
	of("tinyblob", "x'ff'", `"/w=="`), of("blob", "x'ff'", `"/w=="`), of("mediumblob", "x'ff'", `"/w=="`), of("longblob", "x'ff'", `"/w=="`),

	texts("date", "2024-02-29", "0000-00-00", "2024-00-00", "2024-02-00", "2024-02-31", "0001-01-01", "9999-12-31"),
	of("datetime", "'2024-02-03 04:05:06'", `"2024-02-03T04:05:06Z"`, "'0001-01-01'", `"0001-01-01T00:00:00Z"`,
		"'0000-00-00'", `"0000-00-00 00:00:00"`, "'2024-00-00'", `"2024-00-00 00:00:00"`, "'2024-02-31 01:02:03'", `"2024-02-31 01:02:03"`),
	of("datetime(6)", "'9999-12-31 23:59:59.999999'", `"9999-12-31T23:59:59.999999Z"`, "'0000-00-00'", `"0000-00-00 00:00:00.000000"`),
	of("timestamp NULL", "'1970-01-01 00:00:01'", `"1970-01-01T00:00:01Z"`, "'2024-02-03 04:05:06'", `"2024-02-03T04:05:06Z"`, "0", `"0000-00-00 00:00:00"`),
	of("timestamp(6) NULL", "'2038-01-19 03:14:07.999999'", `"2038-01-19T03:14:07.999999Z"`, "0", `"0000-00-00 00:00:00.000000"`),
	texts("time", "00:00:00", "-838:59:59", "838:59:59"),
	texts("time(3)", "-00:00:00.500", "12:00:00.000"),

	shape("geometry", "POINT(1 2)", "01"+"01000000"+wkbPoint),
	shape("point", "POINT(1 2)", "01"+"01000000"+wkbPoint),
	shape("linestring", "LINESTRING(1 2,1 2)", wkbLine),
	shape("polygon", "POLYGON((1 2,2 2,2 1,1 2))", wkbPolygon),
	shape("multipoint", "MULTIPOINT(1 2)", "01"+"04000000"+"01000000"+"01"+"01000000"+wkbPoint),
	shape("multilinestring", "MULTILINESTRING((1 2,1 2))", "01"+"05000000"+"01000000"+wkbLine),
	shape("multipolygon", "MULTIPOLYGON(((1 2,2 2,2 1,1 2)))", "01"+"06000000"+"01000000"+wkbPolygon),
	shape("geometrycollection", "GEOMETRYCOLLECTION(LINESTRING(1 2,1 2))", "01"+"07000000"+"01000000"+wkbLine),
}

// Pieces of well-known binary, in hexadecimal.
const (
	wkbOne, wkbTwo = "000000000000f03f", "0000000000000040"
	wkbPoint       = wkbOne + wkbTwo
	wkbLine        = "01" + "02000000" + "02000000" + wkbPoint + wkbPoint
	wkbPolygon     = "01" + "03000000" + "01000000" + "04000000" + wkbPoint + wkbTwo + wkbTwo + wkbTwo + wkbOne + wkbPoint
)

func shape(typ, text, wkb string) Type {
	const noSRID = "00000000"
	stored, _ := hex.DecodeString(noSRID + wkb) // a mistake shows as a wrong value
	return of(typ, "ST_GeomFromText('"+text+"')", `"`+base64.StdEncoding.EncodeToString(stored)+`"`)
}

// mariadbPlugins are the types that MariaDB lists as plugins.
var mariadbPlugins = []Type{
	texts("uuid", "123e4567-e89b-12d3-a456-426655440000"),
	texts("inet4", "192.0.2.1"),
	texts("inet6", "2001:db8::1", "::ffff:192.0.2.1"),
}

// mysqlTypes follows the manuals for the types that neither server lists.
func mysqlTypes(t testing.TB, db *testenv.DB) []Type {
	t.Helper()
	plugins := db.Strings("SELECT lower(plugin_name) FROM information_schema.plugins WHERE plugin_type = 'DATA TYPE'")
	// These exist for stored routines, and for reading MySQL's files.
	plugins = slices.DeleteFunc(plugins, func(name string) bool { return strings.Contains("sys_refcursor associative_array mysql_json", name) })
	types := slices.Clone(mysqlShared)
	for _, typ := range mariadbPlugins {
		if slices.Contains(plugins, typ.SQL) {
			types = append(types, typ)
		}
	}
	wantCovered(t, types, plugins)
	return types
}
