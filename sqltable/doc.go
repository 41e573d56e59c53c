// Package sqltable is a task source that works through the pending rows of a table you
// already have, on SQLite, PostgreSQL, MySQL or MariaDB. INSERT is the enqueue API.
//
// The table is never altered and gets no trigger. The row alone says whether work is pending.
// A side table, one per task, holds an entry for each row that is claimed, waiting or dead;
// losing it can cause repeats, never loss. Any number of processes may share a table.
//
// # Guarantees
//
// No committed pending row is skipped. Writes made through [InTx] happen once. Outside calls
// happen at least once, and a repeat carries the same delivery id.
//
// # Protocol
//
//  1. Find pending rows with a plain read.
//  2. Claim them by inserting entries with a fresh token; the primary key picks the winner.
//  3. Read the rows again, since a peer may have finished them meanwhile.
//  4. Handle them with no transaction open, renewing the leases by the database's clock.
//  5. Complete them in one transaction: delete the entry where the token matches, check the row, mark it.
//
// Failures, stops and crashes are counted apart.
//
// The package imports no driver. It is tested with modernc.org/sqlite, pgx's stdlib and go-sql-driver/mysql.
// For native pgx there is package pgxtable.
package sqltable
