package dialect

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

type mysqlSetup struct{}

func (mysqlSetup) HasSchema(ctx context.Context, q client.Querier, schema string) (bool, error) {
	return scalar[bool](ctx, q, "SELECT 1 FROM information_schema.schemata WHERE schema_name = ?", schema)
}

func (mysqlSetup) DefaultSchema(ctx context.Context, q client.Querier) (string, error) {
	return scalar[string](ctx, q, "SELECT coalesce(database(), '')")
}

func (mysqlSetup) Namesakes(ctx context.Context, q client.Querier, table string) (map[string]string, error) {
	return readPairs(ctx, q, "SELECT table_schema, table_comment FROM information_schema.tables WHERE table_name = ?", table)
}

// MayCreate has statements parsed, since the catalogue does not show privileges that come through roles.
// The server checks privileges before it looks for the table.
func (mysqlSetup) MayCreate(ctx context.Context, tx client.Tx, side SideSpec) (bool, error) {
	for _, format := range []string{"CREATE TABLE %s (token bigint)", "SELECT token FROM %s", "INSERT INTO %s (token) VALUES (0)", "UPDATE %s SET token = 0", "DELETE FROM %s"} {
		err := tx.Prepare(ctx, fmt.Sprintf(format, side.Quoted))
		// The column is missing if a peer has just created a table of another kind under this name.
		const noDatabase, noTable, noColumn = 1049, 1146, 1054
		switch {
		case err == nil, mysqlCodeOf(err) == noDatabase, mysqlCodeOf(err) == noTable, mysqlCodeOf(err) == noColumn:
		case (mysqlEngine{}).Classify(err) == Denied:
			return false, nil
		default:
			return false, err
		}
	}
	return true, nil
}

// Obstacle knows that a unique index may cover a prefix or a hash, while the side table's primary key must hold the whole value.
func (mysqlSetup) Obstacle(_ context.Context, _ client.Querier, side SideSpec) (string, error) {
	const fix = "; name shorter columns as the key, or add a column such as BIGINT AUTO_INCREMENT UNIQUE"
	total := 0
	for _, c := range side.Key {
		if c.IndexBytes == unbounded {
			return fmt.Sprintf("its primary key cannot hold %s, which is a %s%s", c.Name, c.Type, fix), nil
		}
		total += c.IndexBytes
	}
	if total > mysqlKeyBytes {
		return fmt.Sprintf("the key takes up to %d bytes, and a primary key at most %d%s", total, mysqlKeyBytes, fix), nil
	}
	return "", nil
}

// unbounded is the [Column.IndexBytes] of a type of which an index can hold only a prefix, or nothing.
const unbounded = -1

// mysqlIndexBytes takes the catalogue's limit on the bytes of a text. For the rarer short types it gives the least that they may take.
func mysqlIndexBytes(base string, octets int64) int {
	switch {
	case strings.HasSuffix(base, "char"), strings.HasSuffix(base, "binary"):
		return int(octets)
	case strings.HasSuffix(base, "text"), base == "json", base != "bit" && mysqlForm(base).Kind == Binary:
		return unbounded
	}
	sizes := map[string]int{"smallint": 2, "mediumint": 3, "date": 3, "int": 4, "timestamp": 4, "datetime": 5, "bigint": 8, "uuid": 16}
	return cmp.Or(sizes[base], 1)
}

func (mysqlSetup) CreateSchema(schema string) string {
	return "CREATE DATABASE IF NOT EXISTS " + backtick.name(schema)
}

func (mysqlSetup) Move(from string, side SideSpec) string {
	return "RENAME TABLE " + backtick.table(from, side.Name) + " TO " + side.Quoted
}

func (mysqlSetup) Recomment(side SideSpec, _ []string) []string {
	return []string{"ALTER TABLE " + side.Quoted + " COMMENT = '" + side.Comment + "'"}
}

func (mysqlSetup) CreateSide(side SideSpec) []string { return mysqlSideDDL(side) }

func (mysqlSetup) AddColumn(server string, side SideSpec, c Column) []string {
	alter, column := "ALTER TABLE "+side.Quoted+" ADD COLUMN ", c.Name+" "+c.Type
	if strings.Contains(server, "MariaDB") {
		return []string{alter + "IF NOT EXISTS " + column}
	}
	return mysqlUnlessListed("columns", side.Schema, side.Name, "column_name", c.Name, alter+column)
}

func (mysqlSetup) CreateIndex(table *Relation, ix NewIndex) []string {
	if strings.Contains(table.Server, "MariaDB") {
		return ix.ifNotExists()
	}
	return mysqlUnlessListed("statistics", table.Schema, table.Name, "index_name", ix.Name, ix.String())
}

// mysqlUnlessListed runs a statement unless a view of the catalogue has a name for a table. MySQL has no IF NOT EXISTS for columns and indexes.
func mysqlUnlessListed(view, schema, table, column, name, statement string) []string {
	literal := func(text string) string { return "'" + strings.NewReplacer("'", "''", `\`, `\\`).Replace(text) + "'" }
	listed := fmt.Sprintf("SELECT 1 FROM information_schema.%s WHERE table_schema = %s AND table_name = %s AND %s = %s",
		view, literal(schema), literal(table), column, literal(name))
	return []string{
		"SET @lastcall_ddl = IF(EXISTS (" + listed + "),\n  'DO 0', " + literal(statement) + ")",
		"PREPARE lastcall_ddl FROM @lastcall_ddl", "EXECUTE lastcall_ddl", "DEALLOCATE PREPARE lastcall_ddl",
	}
}

// IndexPart takes a prefix of a long text, so that several columns fit an index.
func (mysqlSetup) IndexPart(c *Column) string {
	const longest, prefix = mysqlKeyBytes / 3, "(100)"
	switch holdsText := c.Capacity != (Capacity{}); {
	case 0 <= c.IndexBytes && c.IndexBytes <= longest:
		return backtick.name(c.Name)
	case holdsText:
		return backtick.name(c.Name) + prefix
	}
	return ""
}

var mysqlColumnTypes = map[ColumnType]string{
	IntegerColumn: "bigint", SerialColumn: "bigint AUTO_INCREMENT PRIMARY KEY",
	NameColumn: fmt.Sprintf("varchar(%d) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", MaxNameColumn), TextColumn: "mediumtext", TimeColumn: "datetime",
}

func (mysqlSetup) CreateSystem(t SystemSpec) []string {
	lines := []string{t.body(mysqlColumnTypes)}
	for _, columns := range t.Indexes {
		lines = append(lines, "  KEY ("+strings.Join(columns, ", ")+")")
	}
	options := "ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COMMENT = '" + t.Comment + "'"
	return []string{"CREATE TABLE IF NOT EXISTS " + t.Quoted + " (\n" + strings.Join(lines, ",\n") + "\n) " + options}
}

func (mysqlSetup) TypeName(t ColumnType) string { return mysqlColumnTypes[t] }
