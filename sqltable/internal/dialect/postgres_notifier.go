package dialect

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// wakeTrigger names the trigger and its function.
const wakeTrigger = "lastcallsys_wake"

type postgresNotifier struct{}

// CreateTrigger has a writer that does not notify keep the lock, shared, until its commit. So no task can go to sleep and miss that commit.
func (postgresNotifier) CreateTrigger(table *Relation, schema string) []string {
	function, signal := doubleQuote.table(schema, wakeTrigger), SignalOf(table)
	return []string{
		"CREATE OR REPLACE FUNCTION " + function + "() RETURNS trigger LANGUAGE plpgsql AS " +
			"$$BEGIN PERFORM pg_catalog.pg_notify(TG_ARGV[0], ''); RETURN NULL; END$$",
		fmt.Sprintf("CREATE OR REPLACE TRIGGER %s AFTER INSERT OR UPDATE ON %s FOR EACH STATEMENT "+
			"WHEN (NOT pg_catalog.pg_try_advisory_xact_lock_shared(%d)) EXECUTE FUNCTION %s('%s')",
			wakeTrigger, doubleQuote.table(table.Schema, table.Name), signal, function, signal.Channel()),
	}
}

// HasTrigger goes by the channel, so it refuses a trigger that was made while the table had another name.
func (postgresNotifier) HasTrigger(ctx context.Context, q client.Querier, table *Relation) (bool, error) {
	const query = "SELECT true FROM pg_trigger WHERE tgrelid = to_regclass($1) AND tgenabled IN ('O', 'A') AND strpos(pg_get_triggerdef(oid), $2) > 0"
	return scalar[bool](ctx, q, query, doubleQuote.table(table.Schema, table.Name), SignalOf(table).Channel())
}

// Direct knows that a pooler makes up the process id that it gives at the login.
func (postgresNotifier) Direct(ctx context.Context, conn client.Listener) (bool, error) {
	id, err := scalar[int64](ctx, conn, "SELECT pg_backend_pid()::bigint")
	return id == int64(conn.ProcessID()), err
}

func (postgresNotifier) LimitSilence(ctx context.Context, conn client.Listener, d time.Duration) error {
	_, err := conn.Exec(ctx, "SELECT set_config(name, $1, false) FROM pg_settings WHERE name = 'idle_session_timeout'", strconv.FormatInt(d.Milliseconds(), 10))
	return err
}

func (postgresNotifier) Listen(ctx context.Context, conn client.Listener, signal Signal) error {
	_, err := conn.Exec(ctx, "LISTEN "+signal.Channel())
	return err
}

func (postgresNotifier) TryLock(ctx context.Context, conn client.Listener, signal Signal) (Holder, error) {
	query := fmt.Sprintf("SELECT CASE WHEN pg_try_advisory_lock($1) THEN %d WHEN pg_try_advisory_xact_lock_shared($1) THEN %d ELSE %d END",
		HeldByUs, HeldByWriters, HeldByPeer)
	holder, err := scalar[int](ctx, conn, query, int64(signal))
	return Holder(holder), err
}

func (postgresNotifier) Unlock(ctx context.Context, conn client.Listener, signal Signal) error {
	_, err := conn.Exec(ctx, "SELECT pg_advisory_unlock($1)", int64(signal))
	return err
}
