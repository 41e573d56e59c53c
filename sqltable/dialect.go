package sqltable

import (
	"database/sql"
	"reflect"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// Dialect names a kind of database.
type Dialect string

// The dialects. MySQL covers MariaDB.
const (
	SQLite   Dialect = "sqlite"
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql"
)

// dialectOf returns the named dialect, or else the one that db's driver speaks.
func dialectOf(db *sql.DB, name Dialect) (*dialect.Dialect, error) {
	if db == nil {
		return nil, fault.New("Table", "the database is nil; pass an open *sql.DB")
	}
	if name != "" {
		return dialect.For(string(name))
	}
	driver := reflect.TypeOf(db.Driver())
	if driver.Kind() == reflect.Pointer {
		driver = driver.Elem()
	}
	return dialect.For(driver.PkgPath())
}
