package assemble

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/internal/sqltext"
)

// setup is the SQL script that runs at every start.
type setup struct {
	file *config.File
	// store is nil if there is no script, or if the script or its database is at fault.
	store  *store
	script string
}

func planSetup(file *config.File, databases *stores, faults *planFaults) *setup {
	// Asking for the store finds a bad URL even if nothing uses it.
	target := databases.at("database", file.Database)
	if file.Setup == "" {
		return &setup{file: file}
	}
	script, err := file.ReadSetup()
	faults.add("setup", err)
	if faults.concern("setup") {
		return &setup{file: file}
	}
	return &setup{file: file, store: target, script: script}
}

func (s *setup) run(ctx context.Context) problems {
	if s.store == nil {
		return nil
	}
	// Connect first, so that a bad account is not put down to the script.
	db, err := s.store.url.Open(ctx, database.Options{Create: true, Inspect: true})
	if err != nil {
		return placeMarked(s.file, s.store.key, err).asAbsences()
	}
	_ = db.Close()
	return s.problemsOf(s.store.url.RunScript(ctx, s.script))
}

// rehearse stands a temporary SQLite file, made by the script, in for one that
// does not exist yet. It returns the folder to remove, or "" if it did nothing.
func (s *setup) rehearse(ctx context.Context) (string, problems) {
	if s.store == nil || s.store.url.Kind != database.SQLite {
		return "", nil
	}
	target := s.store.url
	if _, err := os.Stat(target.Path); !errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if _, err := os.Stat(filepath.Dir(target.Path)); err != nil {
		return "", nil // A run would fail too, so let the tasks report it.
	}
	dir, err := os.MkdirTemp("", "lastcall-check-")
	if err != nil {
		return "", s.problemsOf(err)
	}
	target.Path = filepath.Join(dir, filepath.Base(target.Path))
	return dir, s.problemsOf(target.RunScript(ctx, s.script))
}

// mayCreate reports whether key names a table in the database where the script runs.
func (s *setup) mayCreate(key string) bool {
	for _, t := range s.file.Tasks {
		if key == "tasks."+t.Name+".table" {
			return s.file.Setup != "" && s.file.DatabaseOf(t.Value) == s.file.Database
		}
	}
	return false
}

// problemsOf places an error from running the script.
func (s *setup) problemsOf(err error) problems {
	if err == nil {
		return nil
	}
	at := filepath.Base(s.file.Setup)
	if line := scriptLine(s.script, err); line > 0 {
		at += fmt.Sprintf(":%d", line)
	}
	problem := fmt.Sprintf("%s: %v", at, err)
	if found, ok := s.lookalike(); ok && scriptAtFault(err) {
		problem += fmt.Sprintf("; line %d holds %s", found.Line, found.Problem)
	}
	return problems{{Fault: s.file.Fault("setup", "%s", problem), outage: !scriptAtFault(err), absence: true}}
}

func (s *setup) lookalike() (sqltext.Lookalike, bool) {
	flavor := map[database.Kind]sqltext.Flavor{database.Postgres: sqltext.Postgres, database.MySQL: sqltext.MySQL}[s.store.url.Kind]
	tokens, _ := sqltext.Scan(s.script, flavor) // The database names a quote that is never closed.
	return sqltext.FindLookalike(tokens, func(sqltext.Token) bool { return false })
}

// statementFaults are the SQLSTATE classes that blame a statement, and not the server: an unsupported
// feature, too many or bad values, a broken constraint, an object still needed, an unknown schema,
// bad syntax or a missing right, and an exception that the script raised.
var statementFaults = []string{"0A", "21", "22", "23", "2B", "3F", "42", "P0"}

// scriptAtFault reports whether the script would surely fail again. A lost
// connection, a deadlock, a full disk or a read-only server may pass.
func scriptAtFault(err error) bool {
	if errors.Is(err, database.ErrUnreachable) {
		return false
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return slices.ContainsFunc(statementFaults, func(class string) bool { return strings.HasPrefix(e.Code, class) })
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return slices.Contains(statementFaults, string(e.SQLState[:2]))
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		const genericError, constraint, mismatch = 1, 19, 20
		return slices.Contains([]int{genericError, constraint, mismatch}, e.Code()&0xff)
	}
	return errors.Is(err, lastcall.ErrConfig)
}

// nearText matches the part of a script that SQLite or MySQL quotes in a syntax error.
var nearText = regexp.MustCompile(`(?s)near (?:"(.+)": syntax error|'(.+)' at line \d+)`)

// scriptLine returns the line of script that err is about, or 0 if that is not certain.
func scriptLine(script string, err error) int {
	var before string
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Position > 0 {
		characters := []rune(script)
		before = string(characters[:min(int(e.Position)-1, len(characters))])
	} else if m := nearText.FindStringSubmatch(err.Error()); m != nil && strings.Count(script, m[1]+m[2]) == 1 {
		before, _, _ = strings.Cut(script, m[1]+m[2])
	} else {
		return 0
	}
	return 1 + strings.Count(before, "\n")
}
