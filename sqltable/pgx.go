package sqltable

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
)

// withFreshPlans returns db as a querier whose queries are planned each time they run, or nil if
// the driver is not known to offer that. pgx does, by a first argument; reflection finds its
// value, so that users of other databases do not link pgx.
func withFreshPlans(ctx context.Context, db *sql.DB) (q querier) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil
	}
	defer conn.Close()
	_ = conn.Raw(func(driverConn any) error { // it fails only on a closed connection, and q stays nil
		config := reflect.Indirect(callGetter(callGetter(reflect.ValueOf(driverConn), "Conn"), "Config"))
		if config.Kind() != reflect.Struct {
			return nil
		}
		mode := config.FieldByName("DefaultQueryExecMode")
		if !mode.CanInt() || !mode.CanSet() {
			return nil
		}
		if fmt.Sprint(mode) != "cache statement" {
			q = db
			return nil
		}
		// Config returned a copy, so the field is free to use.
		if mode.SetInt(mode.Int() + 1); fmt.Sprint(mode) == "cache describe" {
			q = modal{db, mode.Interface()}
		}
		return nil
	})
	return q
}

// callGetter calls a method that takes nothing and returns one value, or returns the zero Value.
func callGetter(v reflect.Value, name string) reflect.Value {
	if !v.IsValid() {
		return v
	}
	if m := v.MethodByName(name); m.IsValid() && m.Type().NumIn() == 0 && m.Type().NumOut() == 1 {
		return m.Call(nil)[0]
	}
	return reflect.Value{}
}

// modal passes pgx a mode with each query.
type modal struct {
	*sql.DB
	mode any
}

func (m modal) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return m.DB.QueryContext(ctx, query, append([]any{m.mode}, args...)...)
}
