//go:build unix

package tables

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// debianPython sees Debian's packages, which another Python on PATH may not.
const debianPython = "/usr/bin/python3"

// alembicEnv is an application's env.py. Its models have one column more than the database.
const alembicEnv = `
import os, sqlalchemy as sa
from alembic import context

models = sa.MetaData()
sa.Table("notes", models, sa.Column("id", sa.Integer, primary_key=True), sa.Column("sent", sa.Integer), sa.Column("added", sa.Text))

with sa.create_engine(os.environ["URL"]).begin() as connection:
    context.configure(connection=connection, target_metadata=models, OPTIONS)
    context.run_migrations()
`

const alembicTemplate = `import sqlalchemy as sa
from alembic import op
revision, down_revision = ${repr(up_revision)}, ${repr(down_revision)}
def upgrade():
    ${upgrades or "pass"}
`

// alembicMigrates has Alembic write the next migration and run it.
const alembicMigrates = `
from alembic import command, config
settings = config.Config()
settings.set_main_option("script_location", ".")
command.revision(settings, autogenerate=True)
command.upgrade(settings, "head")
`

func TestAlembicsNextMigrationLeavesTheSideTableAlone(t *testing.T) {
	t.Parallel()
	if out, err := exec.Command(debianPython, "-c", "import alembic, psycopg2").CombinedOutput(); err != nil {
		testenv.Missing(t, "install python3-alembic and python3-psycopg2: %v %s", err, out)
	}
	manual, err := os.ReadFile(filepath.Join(process.Root(), "docs", "migrations.md"))
	if err != nil {
		t.Fatal(err)
	}
	documented := string(regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(manual)[1])

	for name, test := range map[string]struct {
		schema, options string
		kept            bool
	}{
		"unprotected":                   {"public", "", false},
		"side_schema":                   {"lastcall", "", true},
		"include_name":                  {"public", "include_name=include_name", true},
		"include_name with all schemas": {"lastcall", "include_name=include_name, include_schemas=True", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := testenv.NewDB(t, testenv.Postgres)
			db.MustExec("CREATE TABLE notes (id integer PRIMARY KEY, sent integer); INSERT INTO notes VALUES (1, 0)")
			config := "database: " + db.URL + "\nside_schema: " + test.schema +
				"\ntasks:\n  push: {table: notes, pending: sent = 0, done: sent = 1, attempts: 1, command: ['false']}\n"
			process.StartLastcall(t, "run", "--until-empty", process.WriteFile(t, "lastcall.yaml", config)).WantExit(1)

			migrateWithAlembic(t, db, documented+strings.Replace(alembicEnv, "OPTIONS", test.options, 1))
			db.MustExec("SELECT added FROM notes")
			var dead int
			err := db.QueryRow("SELECT count(*) FROM " + test.schema + ".lastcall_push").Scan(&dead)
			if kept := err == nil && dead == 1; kept != test.kept {
				t.Errorf("the dead row was kept: %v, want %v (%v)", kept, test.kept, err)
			}
		})
	}
}

func migrateWithAlembic(t *testing.T, db *testenv.DB, env string) {
	dir := t.TempDir()
	for name, text := range map[string]string{"env.py": env, "script.py.mako": alembicTemplate} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Mkdir(filepath.Join(dir, "versions"), 0o700); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(debianPython, "-c", alembicMigrates)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "URL="+strings.Replace(db.URL, "postgres://", "postgresql://", 1))
	if _, code := process.Run(t, cmd); code != 0 {
		t.Fatalf("Alembic ended with exit code %d", code)
	}
}
