//go:build unix

package tables

import (
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/internal/typewalk"
)

// Values may be corrected from one release to the next, but the keys, hashes and ids that are made of them may not change.
func TestEveryTypeKeepsTheKeysHashesAndIDsOfTheLastRelease(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		options := db.Pick("", "&TimeZone=Asia/Kolkata", "?time_zone=%27%2B02:00%27&serverTimezone=%2B02:00&sql_mode=ALLOW_INVALID_DATES")
		compareWithTheRelease(t, db, db.URL+options, typewalk.Types(t, db))
	})
	t.Run("LATIN1", func(t *testing.T) {
		t.Parallel()
		db := testenv.NewEncodedDB(t, "LATIN1")
		db.DSN += "&client_encoding=UTF8"
		db = db.Reopen(t)
		beyondASCII := slices.DeleteFunc(typewalk.Types(t, db), func(typ typewalk.Type) bool { return !strings.ContainsAny(fmt.Sprint(typ), "éëè") })
		compareWithTheRelease(t, db, db.URL, beyondASCII)
	})
}

// compareWithTheRelease has the release leave every row dead, and this version take the entries over and bury the rows again.
func compareWithTheRelease(t *testing.T, db *testenv.DB, url string, types []typewalk.Type) {
	refuser := receiver.New(t, func(receiver.Delivery) int { return http.StatusUnprocessableEntity })
	config := "database: " + url + "\ntasks:\n"
	var tables []string
	// A table has several types, because a table for each would make the test slow.
	for group := range slices.Chunk(types, 8) {
		table := fmt.Sprint("types", len(tables))
		tables = append(tables, table)
		keys := fillTypedTable(t, db, table, group)
		config += fmt.Sprintf("  %s: {table: %[1]s, delete: true, workers: 2, sort: id, %s, webhook: {url: '%s/%[1]s/{id}'}}\n", table, keys, refuser.URL)
	}
	file := process.WriteFile(t, "lastcall.yaml", config)

	run := func(command string) (entries []string, ids map[string]string) {
		calls := refuser.Len()
		if out, code := process.Run(t, exec.Command(command, "run", "--until-empty", file)); code == 2 {
			t.Fatalf("the config was refused:\n%s", out)
		}
		for _, table := range tables {
			entries = append(entries, db.Strings("SELECT concat_ws(' ', '"+table+"', key_1, state, seed, fingerprint, content, row_group) FROM lastcall_"+table+" ORDER BY key_1")...)
		}
		ids = map[string]string{}
		for _, d := range refuser.All()[calls:] {
			ids[d.Path] = d.ID
		}
		return entries, ids
	}
	before, oldIDs := run(process.Released(t))
	rows := 0
	for _, table := range tables {
		rows += db.Int("SELECT count(*) FROM " + table)
		db.MustExec("UPDATE lastcall_" + table + " SET state = 4, due_ms = 1, attempts = 0, content = NULL")
	}
	after, newIDs := run(process.Lastcall(t))

	if len(before) != rows || len(newIDs) != rows {
		t.Errorf("of %d rows, the release left %d dead, and this version sent %d", rows, len(before), len(newIDs))
	}
	if !slices.Equal(before, after) {
		t.Errorf("the entries were\n%s\nand are now\n%s", strings.Join(before, "\n"), strings.Join(after, "\n"))
	}
	for _, row := range slices.Sorted(maps.Keys(oldIDs)) {
		if newIDs[row] != oldIDs[row] {
			t.Errorf("%s was sent as %s, and now as %s", row, oldIDs[row], newIDs[row])
		}
	}
}

// fillTypedTable makes a table in which each type is delivered, and is also part of the key if it can be. It returns the task's keys that say so.
func fillTypedTable(t *testing.T, db *testenv.DB, table string, types []typewalk.Type) string {
	columns, key, delivered, rows := "id integer PRIMARY KEY", []string{"id"}, []string{"id"}, 0
	for i, typ := range types {
		columns += fmt.Sprintf(", v%d %s, k%[1]d %s", i, typ.SQL)
		delivered = append(delivered, fmt.Sprint("v", i))
		if workedAsKey(db, typ) {
			key = append(key, fmt.Sprint("k", i))
		}
		rows = max(rows, len(typ.Samples))
	}
	group := "id" // a dead row would hold back the rest of its group, so the values must all differ, even as text
	for i, typ := range types {
		if name := fmt.Sprint("k", i); len(typ.Samples) == rows && slices.Contains(key, name) && typ.SQL != "" {
			group = name
		}
	}
	db.MustExec("CREATE TABLE " + table + " (" + columns + ")")
	for row := range rows {
		values := fmt.Sprint(row)
		for _, typ := range types {
			sample := typ.Samples[row%len(typ.Samples)].SQL
			values += ", " + sample + ", " + sample
		}
		typewalk.Insert(t, db, "INSERT INTO "+table+" VALUES ("+values+")")
	}
	return fmt.Sprintf("key: [%s], columns: [%s], version: v0, ordered_by: %s", strings.Join(key, ", "), strings.Join(delivered, ", "), group)
}

// workedAsKey leaves out the character sets in which the release could not find rows by a key of several columns.
func workedAsKey(db *testenv.DB, typ typewalk.Type) bool {
	return typewalk.CanBeKey(db, typ) && (!strings.Contains(typ.SQL, "CHARSET") || strings.Contains(typ.SQL, "utf8mb4"))
}
