package database

import (
	"context"
	"database/sql"
)

// SkippedCascades returns the tables of a SQLite database whose ON DELETE actions
// will not run when db deletes from table, because its foreign keys are off.
func SkippedCascades(ctx context.Context, db *sql.DB, table string) (children []string, err error) {
	rows, err := db.QueryContext(ctx, `
		SELECT DISTINCT child.name
		FROM sqlite_schema AS child, pragma_foreign_key_list(child.name) AS fk
		WHERE child.type = 'table' AND fk."table" = ? COLLATE NOCASE
			AND fk.on_delete IN ('CASCADE', 'SET NULL', 'SET DEFAULT')
			AND NOT (SELECT foreign_keys FROM pragma_foreign_keys)
		ORDER BY 1`, table)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var child string
		if err := rows.Scan(&child); err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	return children, rows.Err()
}
