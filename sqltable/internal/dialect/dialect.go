// Package dialect is all that differs between databases. The protocol is written once, above it,
// and never asks which database it talks to.
//
// Each database has a file for each of its [Syntax], [Catalog], [Engine], [Observer], [Values] and [Setup].
package dialect

import (
	"strings"

	"github.com/lastcall/lastcall/internal/fault"
)

// Dialect is one kind of database.
type Dialect struct {
	// Name is the value of the public sqltable.Dialect.
	Name     string
	Syntax   *Syntax
	Catalog  Catalog
	Engine   Engine
	Observer Observer
	Values   Values
	Setup    Setup
	// Notifier is nil if the database cannot notify.
	Notifier Notifier

	// drivers are pieces of the import paths of its drivers. A closing $ stands for the path's end.
	drivers []string
}

// The dialects. MySQL covers MariaDB.
var (
	SQLite   = &Dialect{"sqlite", sqliteSyntax, sqliteCatalog{}, sqliteEngine{}, sqliteObserver{}, sqliteValues{}, sqliteSetup{}, nil, []string{"sqlite"}}
	Postgres = &Dialect{"postgres", postgresSyntax, postgresCatalog{}, postgresEngine{}, postgresObserver{}, postgresValues{}, postgresSetup{}, postgresNotifier{}, []string{"postgres", "pgx", "/pq$"}}
	MySQL    = &Dialect{"mysql", mysqlSyntax, mysqlCatalog{}, mysqlEngine{}, mysqlObserver{}, mysqlValues{}, mysqlSetup{}, nil, []string{"mysql"}}
)

// For returns the dialect that has this name, or that a driver with this import path speaks.
func For(hint string) (*Dialect, error) {
	for _, d := range []*Dialect{SQLite, Postgres, MySQL} {
		for _, piece := range d.drivers {
			if strings.Contains(hint+"$", piece) {
				return d, nil
			}
		}
	}
	return nil, fault.New("Dialect", "%q is not a known database; set it to sqltable.SQLite, sqltable.Postgres or sqltable.MySQL", hint)
}
