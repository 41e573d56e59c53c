package sqltable_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/lastcall/lastcall/sqltable"
)

// openMail returns a database in memory with one table, which has no index but its key.
func openMail() *sql.DB {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1) // each connection would have its own memory
	if _, err := db.Exec("CREATE TABLE mail (id INTEGER PRIMARY KEY, sent INTEGER DEFAULT 0)"); err != nil {
		log.Fatal(err)
	}
	return db
}

var unsentMail = sqltable.Config{Table: "mail", Pending: "sent = 0", Done: "sent = 1"}

// A program can pick advice by its kind, and run its fixes.
func ExampleAdviceDetail() {
	found, err := sqltable.New[sqltable.Row](openMail(), unsentMail).Check(context.Background(), "mail")
	if err != nil {
		log.Fatal(err)
	}
	for _, advice := range found.AdviceDetails {
		if advice.Kind == sqltable.AdviceIndex {
			fmt.Println(advice.Fix[0])
		}
	}
	// Output: CREATE INDEX "mail_pending" ON "mail" ("id") WHERE sent = 0
}

// The statements can go into a migration, for a task whose own account may not create tables.
func ExampleTable_DDL() {
	db := openMail()
	table := sqltable.New[sqltable.Row](db, unsentMail)
	statements, err := table.DDL(context.Background(), "mail")
	if err != nil {
		log.Fatal(err)
	}
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			log.Fatal(err)
		}
	}
	found, err := table.Check(context.Background(), "mail")
	fmt.Println(found.SideTableExists, len(found.AdviceDetails), err)
	// Output: true 0 <nil>
}

// Two tasks with one mark would take rows from each other.
func ExampleFindings_Conflict() {
	table := sqltable.New[sqltable.Row](openMail(), unsentMail)
	send, err := table.Check(context.Background(), "send")
	if err != nil {
		log.Fatal(err)
	}
	archive, err := table.Check(context.Background(), "archive")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(archive.Conflict(send))
	// Output: Pending: task "send" has the same condition on "mail", so each would take rows from the other; give each task its own mark
}
