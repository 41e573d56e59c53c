package dialect

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

type mysqlCatalog struct{}

func (c mysqlCatalog) Describe(ctx context.Context, q client.Querier, schema, name string) (*Relation, error) {
	const query = `SELECT t.table_schema, t.table_name, coalesce(t.engine, ''), coalesce(e.transactions = 'YES', 0), t.table_comment, version(),
			coalesce(@@character_set_results = 'utf8mb4' AND @@character_set_client = 'utf8mb4', 0) = 0, CAST('2000-01-01' AS DATETIME)
		FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
		WHERE t.table_schema = coalesce(nullif(?, ''), database()) AND t.table_name = ?`
	rel := new(Relation)
	var engine string
	var transactional bool
	var someTime any
	found, err := client.First(ctx, q, query, []any{schema, name}, &rel.Schema, &rel.Name, &engine, &transactional, &rel.Comment, &rel.Server,
		&rel.Link.Recodes, &someTime)
	if !found || err != nil {
		return nil, err
	}
	if parsed, ok := someTime.(time.Time); ok {
		rel.Link.Zone = parsed.Location()
	} else {
		rel.Link.TimesAsText = true
	}
	switch {
	case engine == "":
		rel.Unfit = "it is a view; name the table beneath it"
	case !transactional:
		rel.ToTransact = "ALTER TABLE " + backtick.table(rel.Schema, rel.Name) + " ENGINE = InnoDB"
		rel.Unfit = fmt.Sprintf("its engine, %s, has no transactions, so a kill would leave work half done; run: %s", engine, rel.ToTransact)
	default:
		if rel.Unfit, err = c.unfitSession(ctx, q); err != nil {
			return nil, err
		}
	}

	if err := c.readColumns(ctx, q, rel); err != nil {
		return nil, err
	}
	if strings.Contains(rel.Server, "MariaDB") {
		if err := c.findJSONColumns(ctx, q, rel); err != nil {
			return nil, err
		}
	}
	if err := c.readIndexes(ctx, q, rel); err != nil {
		return nil, err
	}
	return rel, nil
}

// unfitSession names a setting under which rows would be delivered and then fail to be marked.
func (mysqlCatalog) unfitSession(ctx context.Context, q client.Querier) (string, error) {
	settings, err := readPairs(ctx, q, "SHOW VARIABLES WHERE variable_name IN ('autocommit', 'log_bin', 'sql_log_bin', 'binlog_format')")
	switch {
	case settings["autocommit"] == "OFF":
		return "autocommit is off, so claims would never commit; add autocommit=1 to the connection's options", err
	case settings["log_bin"] == "ON" && settings["sql_log_bin"] == "ON" && settings["binlog_format"] == "STATEMENT":
		return "under binlog_format STATEMENT the server refuses writes at READ COMMITTED; set this in its config too, and run: SET GLOBAL binlog_format = 'MIXED'", err
	}
	return "", err
}

func (mysqlCatalog) readColumns(ctx context.Context, q client.Querier, rel *Relation) error {
	const query = `SELECT column_name, column_type, is_nullable = 'YES', coalesce(nullif(column_default, 'NULL'), ''), data_type, coalesce(collation_name, ''),
			coalesce(character_set_name, ''), coalesce(character_maximum_length, 0), coalesce(character_octet_length, 0)
		FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`
	var read Column
	var base, collation string
	var stated struct {
		Charset           string
		Characters, Bytes int64
	}
	dest := []any{&read.Name, &read.Type, &read.Nullable, &read.Default, &base, &collation, &stated.Charset, &stated.Characters, &stated.Bytes}
	return client.Each(ctx, q, query, []any{rel.Schema, rel.Name}, dest, func() error {
		c := new(read)
		c.Label, c.Kind, c.Form = c.Name, kindOfType(base), mysqlForm(base)
		if c.Type == "bit(1)" {
			c.Kind, c.Form.Kind = Bool, Bool
		}
		c.Capacity = mysqlCapacity(base, stated.Charset, stated.Characters, stated.Bytes)
		c.IndexBytes = mysqlIndexBytes(base, stated.Bytes)
		c.Converted = stated.Charset != "" && (stated.Charset != "utf8mb4" || rel.Link.Recodes)
		c.Definition = c.Type
		if collation != "" {
			c.Definition += " COLLATE " + collation
		}
		c.FoldsCase = strings.HasSuffix(collation, "_ci")
		c.OnlyIntegers = c.Kind == Integer
		c.Counts = c.OnlyIntegers
		c.Zoned = base == "timestamp"
		c.Unordered = base == "enum"
		c.Inexact = c.Kind == Float || base == "bit"
		if strings.HasSuffix(base, "text") || strings.HasSuffix(base, "blob") || base == "json" {
			c.SizeFormat = "octet_length(%s)"
		}
		rel.Columns = append(rel.Columns, c)
		return nil
	})
}

// mysqlCapacity knows that CHAR and VARCHAR count characters, and the other types of text count bytes.
func mysqlCapacity(base, charset string, characters, bytes int64) Capacity {
	switch {
	case strings.HasSuffix(base, "char"):
		return Capacity{Characters: int(characters), Charset: charset}
	case strings.HasSuffix(base, "text"), strings.HasSuffix(base, "blob"), strings.HasSuffix(base, "binary"):
		return Capacity{Bytes: int(min(bytes, math.MaxInt32)), Charset: charset}
	}
	return Capacity{}
}

// findJSONColumns is for MariaDB, whose JSON is text with a check. How the check quotes the column depends on the session.
func (mysqlCatalog) findJSONColumns(ctx context.Context, q client.Querier, rel *Relation) error {
	const query = "SELECT check_clause FROM information_schema.check_constraints WHERE constraint_schema = ? AND table_name = ?"
	var check string
	return client.Each(ctx, q, query, []any{rel.Schema, rel.Name}, []any{&check}, func() error {
		for _, c := range rel.Columns {
			for _, name := range []string{backtick.name(c.Name), doubleQuote.name(c.Name), c.Name} {
				if check == "json_valid("+name+")" {
					c.Form.Kind = JSON
				}
			}
		}
		return nil
	})
}

// readIndexes leaves out those that are hidden from the optimizer, since a hint may not name them. Each server runs only its own comment.
func (mysqlCatalog) readIndexes(ctx context.Context, q client.Querier, rel *Relation) error {
	const query = `SELECT index_name, non_unique = 0, index_name = 'PRIMARY', coalesce(column_name, '')
		FROM information_schema.statistics WHERE table_schema = ? AND table_name = ?
		/*M!100600 AND ignored = 'NO' */ /*!80000 AND is_visible = 'YES' */ ORDER BY index_name, seq_in_index`
	var ix Index
	var name string
	return client.Each(ctx, q, query, []any{rel.Schema, rel.Name}, []any{&ix.Name, &ix.Unique, &ix.Primary, &name}, func() error {
		rel.addIndexColumn(ix, name)
		return nil
	})
}

func (mysqlCatalog) Comments(ctx context.Context, q client.Querier, schema string) (map[string]string, error) {
	return readPairs(ctx, q, "SELECT table_name, table_comment FROM information_schema.tables WHERE table_schema = ?", schema)
}

func (mysqlCatalog) Grant(ctx context.Context, q client.Querier, privileges Privileges, table string) string {
	account := "CURRENT_USER"
	if _, err := client.First(ctx, q, "SELECT current_user()", nil, &account); err == nil {
		at := max(strings.LastIndexByte(account, '@'), 0)
		account = backtick.name(account[:at]) + "@" + backtick.name(account[at+1:])
	}
	if privileges == ToCreateSide {
		privileges += ", " + ToUseSide // creating a table gives no rights on it
	}
	return fmt.Sprintf("GRANT %s ON %s TO %s", privileges, table, account)
}

func (mysqlCatalog) Advise(context.Context, client.Querier, *Relation) []Advice { return nil }
