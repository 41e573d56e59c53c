package dialect

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

type postgresEngine struct{}

func (postgresEngine) RollbackIncomplete(context.Context, client.Querier) bool { return false }

func (postgresEngine) Traits() Traits { return Traits{CachesPlans: true} }

// Begin forces custom plans: one cached while a table was nearly empty scans all of it once it has filled.
// It uses only SET LOCAL, which is safe behind PgBouncer.
func (postgresEngine) Begin(ctx context.Context, conn client.Conn, limits Limits) (client.Tx, func(), error) {
	settings := "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off; " +
		"SET LOCAL idle_in_transaction_session_timeout = " + strconv.FormatInt(limits.Idle.Milliseconds(), 10)
	if limits.Impatient {
		settings += "; " + postgresImpatience
	}
	tx, err := conn.Begin(ctx, client.ReadCommitted, settings)
	return tx, nothingToRestore, err
}

const postgresImpatience = "SET LOCAL lock_timeout = 200"

func postgresTakeTurn(number int64, wait time.Duration) string {
	return fmt.Sprintf("SET LOCAL lock_timeout = %d; SELECT pg_advisory_xact_lock(%d); %s", wait.Milliseconds(), number, postgresImpatience)
}

var explainable = regexp.MustCompile(`(?i)^\s*(select|insert|update|delete|merge|with|values)\b`)

// Try prefers EXPLAIN, which also checks privileges.
func (postgresEngine) Try(ctx context.Context, tx client.Tx, statement string, args []any) error {
	if !explainable.MatchString(statement) {
		return tx.Prepare(ctx, statement)
	}
	_, err := tx.Exec(ctx, "EXPLAIN "+statement, args...)
	return err
}

func (postgresEngine) Classify(err error) Class {
	coded, ok := errors.AsType[interface {
		error
		SQLState() string
	}](err)
	if !ok || len(coded.SQLState()) != 5 {
		return classifyUncoded(err)
	}
	code := coded.SQLState()
	switch code {
	case "40001", "40P01", "55P03", "53300": // serialization failure, deadlock, lock not available, too many connections
		return Conflict
	case "25006":
		return ReadOnly
	case "23505":
		return Duplicate
	case "25P02":
		return Aborted
	case "42501":
		return Denied
	}
	switch {
	case code == "0A000" && strings.Contains(err.Error(), "cached plan"): // a type changed, and the driver has now dropped its prepared statement
		return Conflict
	case strings.HasPrefix(code, "08"), strings.HasPrefix(code, "57P"):
		return Lost
	}
	switch code[:2] {
	case "25", "26", "28", "3D", "53", "57", "58", "XX":
		return Unavailable
	case "0A", "3F", "42":
		return Misfit
	}
	return Unknown
}
