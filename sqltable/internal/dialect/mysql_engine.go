package dialect

import (
	"context"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

type mysqlEngine struct{}

func (mysqlEngine) Traits() Traits { return Traits{} }

// Begin borrows session variables for the length of the transaction, since MySQL has no SET LOCAL.
func (mysqlEngine) Begin(ctx context.Context, conn client.Conn, limits Limits) (client.Tx, func(), error) {
	borrowed := [][2]string{{"wait_timeout", strconv.Itoa(int(math.Ceil(limits.Idle.Seconds())))}}
	if limits.Impatient {
		borrowed = append(borrowed, [2]string{"innodb_lock_wait_timeout", "1"}, [2]string{"lock_wait_timeout", "1"})
	}
	var save, set, putBack []string
	for _, b := range borrowed {
		name, value := b[0], b[1]
		save = append(save, "@lastcall_"+name+" = @@"+name)
		set = append(set, name+" = "+value)
		putBack = append(putBack, name+" = @lastcall_"+name)
	}
	settings := "SET " + lists.Commas(save) + ", SESSION " + lists.Commas(set)
	restoring := "SET SESSION " + lists.Commas(putBack)
	if limits.Statement > 0 {
		// The server goes on with a statement whose client has given up, and keeps its locks. Only MariaDB can bound that, and only it reads these comments.
		seconds := strconv.Itoa(int(math.Ceil(limits.Statement.Seconds())) + 1)
		settings += " /*M!100101 , @lastcall_statement = @@max_statement_time, max_statement_time = least(coalesce(nullif(@@max_statement_time, 0), 1e6), " + seconds + ") */"
		restoring += " /*M!100101 , max_statement_time = @lastcall_statement */"
	}
	if _, err := conn.Exec(ctx, settings); err != nil {
		return nil, conn.Discard, err
	}
	restore := func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if _, err := conn.Exec(ctx, restoring); err != nil {
			conn.Discard()
		}
	}
	tx, err := conn.Begin(ctx, client.ReadCommitted)
	return tx, restore, err
}

func (mysqlEngine) Try(ctx context.Context, tx client.Tx, statement string, _ []any) error {
	return tx.Prepare(ctx, statement)
}

func (mysqlEngine) RollbackIncomplete(ctx context.Context, q client.Querier) (incomplete bool) {
	const notCompleteRollback = 1196
	var code int
	_ = client.Each(ctx, q, "SHOW WARNINGS", nil, []any{nil, &code, nil}, func() error { // without an answer nothing is known
		incomplete = incomplete || code == notCompleteRollback
		return nil
	})
	return incomplete
}

var mysqlCode = regexp.MustCompile(`\bError (\d{4})\b`)

// mysqlCodeOf returns the server's code in an error, or 0.
func mysqlCodeOf(err error) (code int) {
	if m := mysqlCode.FindStringSubmatch(err.Error()); m != nil {
		code, _ = strconv.Atoi(m[1]) // it is four digits
	}
	return code
}

func (mysqlEngine) Classify(err error) Class {
	switch mysqlCodeOf(err) {
	case 0:
		return classifyUncoded(err)
	case 1020, 1205, 1213, 1412, 3101, 3572: // changed since read, lock timeout, deadlock, definition changed, lost to another primary, NOWAIT
		return Conflict
	case 1040, 1203: // too many connections
		return Conflict
	case 1053, 1152, 1158, 1159, 1160, 1161, 1927, 4031: // shutting down, aborted, network, killed, idle for too long
		return Lost
	case 1290, 1792, 1836, 1874:
		return ReadOnly
	case 1062:
		return Duplicate
	case 1021, 1030, 1037, 1041, 1045, 1047, 1049, 1114, 1180, 1226, 1317, 1637, 1969, 3024, 3032: // full, offline, interrupted or timed out
		return Unavailable
	case 1054, 1064, 1146, 1176, 1305:
		return Misfit
	case 1044, 1142, 1143, 1227, 1370:
		return Denied
	}
	return Unknown
}
