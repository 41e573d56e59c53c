package sqltable

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/sqltext"
)

type mysql struct{}

var mysqlSyntax = syntax{
	name:       MySQL,
	flavor:     sqltext.MySQL,
	quoter:     "`",
	now:        "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)",
	lock:       " FOR UPDATE",
	skipLocked: " FOR UPDATE SKIP LOCKED",
	maxKeys:    999, // from 1,000 values on, MariaDB turns IN into a join
}

func (mysql) syntax() *syntax { return &mysqlSyntax }

func (mysql) describe(ctx context.Context, q querier, schema, name string) (*relation, error) {
	rel := new(relation)
	var engine, version string
	var transactional bool
	found, err := first(ctx, q, `SELECT t.table_schema, t.table_name, coalesce(t.engine, ''), coalesce(e.transactions = 'YES', 0), t.table_comment, version()
		FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
		WHERE t.table_schema = coalesce(nullif(?, ''), database()) AND t.table_name = ?`,
		[]any{schema, name}, &rel.schema, &rel.name, &engine, &transactional, &rel.comment, &version)
	if !found || err != nil {
		return nil, err
	}
	if engine == "" {
		rel.unfit = "it is a view; name the table beneath it"
	} else if !transactional {
		rel.unfit = fmt.Sprintf("its engine, %s, has no transactions, so a kill would leave work half done; run: ALTER TABLE %s ENGINE = InnoDB",
			engine, mysqlSyntax.qualify(rel.schema, rel.name))
	} else if rel.unfit, err = unfitMySQLSession(ctx, q); err != nil {
		return nil, err
	}

	table := []any{rel.schema, rel.name}
	var c Column
	var base, collation string
	err = each(ctx, q, `SELECT column_name, column_type, is_nullable = 'YES', coalesce(nullif(column_default, 'NULL'), ''), data_type, coalesce(collation_name, '')
		FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`,
		table, []any{&c.Name, &c.Type, &c.Nullable, &c.Default, &base, &collation}, func() error {
			col := &column{Column: c, kind: kindOfType(base), definition: c.Type, foldsCase: strings.HasSuffix(collation, "_ci")}
			col.dense, col.zoned, col.unordered = col.kind == kindInteger, base == "timestamp", base == "enum"
			if col.inexact = col.kind == kindFloat || base == "bit"; c.Type == "bit(1)" {
				col.kind = kindBool
			}
			if collation != "" {
				col.definition += " COLLATE " + collation
			}
			if strings.HasSuffix(base, "text") || strings.HasSuffix(base, "blob") || base == "json" {
				col.size = "octet_length(%s)"
			}
			rel.columns = append(rel.columns, col)
			return nil
		})
	if err == nil && strings.Contains(version, "MariaDB") { // whose JSON is text with a check
		var check string
		err = each(ctx, q, "SELECT check_clause FROM information_schema.check_constraints WHERE constraint_schema = ? AND table_name = ?",
			table, []any{&check}, func() error {
				for _, col := range rel.columns {
					if check == "json_valid("+mysqlSyntax.quote(col.Name)+")" {
						col.kind = kindJSON
					}
				}
				return nil
			})
	}
	if err != nil {
		return nil, err
	}

	var ix index
	var columnName string
	return rel, each(ctx, q, `SELECT index_name, non_unique = 0, index_name = 'PRIMARY', coalesce(column_name, '')
		FROM information_schema.statistics WHERE table_schema = ? AND table_name = ? ORDER BY index_name, seq_in_index`,
		table, []any{&ix.name, &ix.unique, &ix.primary, &columnName}, func() error {
			rel.addIndexColumn(ix, columnName)
			return nil
		})
}

// unfitMySQLSession names a setting under which rows would be delivered and then fail to be marked.
func unfitMySQLSession(ctx context.Context, q querier) (string, error) {
	settings := map[string]string{}
	var name, value string
	err := each(ctx, q, "SHOW VARIABLES WHERE variable_name IN ('autocommit', 'log_bin', 'sql_log_bin', 'binlog_format')", nil, []any{&name, &value}, func() error {
		settings[name] = value
		return nil
	})
	switch {
	case settings["autocommit"] == "OFF":
		return "autocommit is off, so claims would never commit; add autocommit=1 to the connection's options", err
	case settings["log_bin"] == "ON" && settings["sql_log_bin"] == "ON" && settings["binlog_format"] == "STATEMENT":
		return "under binlog_format STATEMENT the server refuses writes at READ COMMITTED; set this in its config too, and run: SET GLOBAL binlog_format = 'MIXED'", err
	}
	return "", err
}

func (mysql) comments(ctx context.Context, q querier, schema string) (map[string]string, error) {
	return readComments(ctx, q, "SELECT table_name, table_comment FROM information_schema.tables WHERE table_schema = ?", schema)
}

func (mysql) sideDDL(side sideSpec) []string {
	indexes := ",\n  KEY due (state, due_ms)"
	if side.ordered {
		indexes += ",\n  UNIQUE KEY claimed_group (claimed_group)"
	}
	return []string{"CREATE TABLE IF NOT EXISTS " + side.quoted + " (\n" + side.body + indexes +
		"\n) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COMMENT = '" + side.comment + "'"}
}

func (mysql) try(ctx context.Context, tx *sql.Tx, statement string, _ []any) error {
	return prepare(ctx, tx, statement)
}

func (mysql) grant(ctx context.Context, q querier, privileges, table string) string {
	account := "CURRENT_USER"
	if _, err := first(ctx, q, "SELECT current_user()", nil, &account); err == nil {
		at := max(strings.LastIndexByte(account, '@'), 0)
		account = mysqlSyntax.quote(account[:at]) + "@" + mysqlSyntax.quote(account[at+1:])
	}
	if privileges == "CREATE" {
		privileges = "CREATE, " + sidePrivileges
	}
	return fmt.Sprintf("GRANT %s ON %s TO %s", privileges, table, account)
}

var mysqlCode = regexp.MustCompile(`\bError (\d{4})\b`)

func (mysql) classify(err error) errorClass {
	m := mysqlCode.FindStringSubmatch(err.Error())
	if m == nil {
		return classifyUncoded(err)
	}
	switch code, _ := strconv.Atoi(m[1]); code {
	case 1020, 1205, 1213, 1412, 3101: // changed since read, lock timeout, deadlock, definition changed, lost to another primary
		return classConflict
	case 1062:
		return classDuplicate
	case 1044, 1142, 1143, 1227, 1370:
		return classDenied
	case 1054, 1064, 1146, 1176, 1305:
		return classSchema
	case 1021, 1030, 1037, 1040, 1041, 1045, 1047, 1049, 1053, 1114, 1152, 1158, 1159, 1160, 1161, 1180, 1203, 1226, 1290, 1317,
		1637, 1792, 1836, 1927, 1969, 3024, 3032, 4031:
		return classOutage // full, shutting down, offline, read-only, killed or timed out
	}
	// Group Replication's 3100 belongs here: it also refuses a transaction for its size, which only halving cures.
	return classRefused
}

// begin borrows two session variables for the length of the transaction, since MySQL has no SET LOCAL.
func (mysql) begin(ctx context.Context, conn *sql.Conn, limits txLimits) (*sql.Tx, func(), error) {
	restore := func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if _, err := conn.ExecContext(ctx, "SET SESSION wait_timeout = @lastcall_idle, innodb_lock_wait_timeout = @lastcall_wait"); err != nil {
			discard(conn)
		}
	}
	settings := "SET @lastcall_idle = @@wait_timeout, @lastcall_wait = @@innodb_lock_wait_timeout, SESSION wait_timeout = " +
		strconv.Itoa(int(math.Ceil(limits.idle.Seconds())))
	if limits.impatient {
		settings += ", innodb_lock_wait_timeout = 1"
	}
	if _, err := conn.ExecContext(ctx, settings); err != nil {
		return nil, func() { discard(conn) }, err
	}
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	return tx, restore, err
}

func (mysql) exact(c *column, ref string) string {
	if c.kind == kindTime || c.kind == kindDate {
		return "CAST(" + ref + " AS CHAR)"
	}
	return ref
}

// typed matters for decimals, which as text would turn arithmetic into floating point.
func (mysql) typed(c *column, placeholder string) string {
	if c.kind == kindDecimal {
		return "CAST(" + placeholder + " AS " + strings.Fields(c.Type)[0] + ")"
	}
	return placeholder
}

func (mysql) in(a *args, refs []string, keys []key) string {
	// A locking read of a range also waits for the row after it, so that row must be one of ours.
	ranges := a.ranges(refs, keys, func(ref string, from, to int64) string {
		if from == to {
			return ref + " = " + a.int(to)
		}
		return a.between(ref, from, to-1) + " OR " + ref + " = " + a.int(to)
	})
	switch {
	case ranges != "":
		return ranges
	case len(refs) == 1:
		return refs[0] + " IN (" + a.keyList(keys, "", "") + ")"
	case len(keys) == 1: // MariaDB uses no index for a list of one row
		var terms []string
		for i, v := range keys[0].values() {
			terms = append(terms, refs[i]+" = "+a.keyValue(a.key[i], v))
		}
		return strings.Join(terms, " AND ")
	}
	return "(" + list(refs) + ") IN (" + a.keyList(keys, "(", ")") + ")"
}

func (mysql) insertEntries(a *args, into insertion) string {
	now := a.syntax.now
	if into.now != 0 {
		now = a.int(into.now)
	}
	return "INSERT IGNORE INTO " + a.side + " (" + into.columns() + ") VALUES " + into.tuples(a, ","+into.shared(a, now))
}
