package database

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var sqliteOptions = options{other: addDriverOption, known: []option{
	poolSize,
	{
		names: "_pragma _foreign_keys _fk _journal_mode _journal _synchronous _sync _busy_timeout _timeout", set: addDriverOption,
		meaning: "As in the Go driver. They win over the names below",
	},
	pragma("foreign_keys", "", "`on` enforces foreign keys and runs their cascades. Default: off"),
	pragma("journal_mode", "", "Default: `WAL`"),
	pragma("synchronous", "", "Default: `FULL`"),
	pragma("busy_timeout", "", "Milliseconds to wait for a lock. Default: 5000"),
	pragma("recursive_triggers", "_recursive_triggers _rt", "As the pragma"),
	pragma("case_sensitive_like", "_case_sensitive_like _cslike", "As the pragma"),
	pragma("secure_delete", "_secure_delete", "As the pragma"),
	pragma("fullfsync", "fullsync", "As the pragma"),
	pragma("cache_size", "_cache_size", "As the pragma"),
	pragma("mmap_size", "", "As the pragma"),
	pragma("temp_store", "", "As the pragma"),
	pragma("journal_size_limit", "", "As the pragma"),
	refused("password key hexkey cipher _key _pragma_key", noEncryptedFiles),
	// A shared cache fails with LOCKED, which no timeout covers.
	ignored("mode open_mode cache shared_cache locking_mode", "lastcall must write, on several connections, beside your application"),
}}

func addDriverOption(s *settings, p param) error {
	s.forDriver.Add(p.name, p.value)
	return nil
}

// shorthands are the Go driver's options that set a pragma.
var shorthands = map[string][]string{
	"foreign_keys": {"_foreign_keys", "_fk"},
	"journal_mode": {"_journal_mode", "_journal"},
	"synchronous":  {"_synchronous", "_sync"},
	"busy_timeout": {"_busy_timeout", "_timeout"},
}

var pragmaValue = regexp.MustCompile(`^-?\w+$`)

// pragma is a row for a pragma that sqlite-jdbc takes under its own name.
func pragma(name, aliases, meaning string) option {
	return option{names: strings.TrimSpace(name + " " + aliases), meaning: meaning, set: func(s *settings, p param) error {
		switch {
		case !pragmaValue.MatchString(p.value):
			return errors.New("must be one word or a number")
		case setsPragma(s.forDriver, name):
		case shorthands[name] != nil:
			s.forDriver.Set(shorthands[name][0], p.value) // the driver checks these values, which SQLite does not
		default:
			s.forDriver.Add("_pragma", name+"("+p.value+")")
		}
		return nil
	}}
}

func setsPragma(params url.Values, name string) bool {
	return slices.ContainsFunc(shorthands[name], params.Has) || slices.ContainsFunc(params["_pragma"], isPragma(name))
}

func dropPragma(params url.Values, name string) {
	for _, shorthand := range shorthands[name] {
		params.Del(shorthand)
	}
	params["_pragma"] = slices.DeleteFunc(slices.Clone(params["_pragma"]), isPragma(name))
}

func isPragma(name string) func(string) bool {
	return func(statement string) bool { return strings.HasPrefix(strings.ToLower(statement), name) }
}
