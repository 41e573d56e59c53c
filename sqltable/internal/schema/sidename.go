package schema

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// maxDefaultName leaves room for the names of the indexes.
const maxDefaultName = 56

var unsafeInName = regexp.MustCompile(`[^a-z0-9_]`)

func safeName(name string) string { return unsafeInName.ReplaceAllString(strings.ToLower(name), "_") }

// DefaultSideName is distinct for distinct task names, whatever they hold.
func DefaultSideName(task string) string {
	plain := "lastcall_" + task
	name := safeName(plain)
	if name == plain && len(name) <= maxDefaultName {
		return name
	}
	suffix := fmt.Sprintf("_%08x", uint32(key.NewHash().Text(task)))
	return name[:min(len(name), maxDefaultName-len(suffix))] + suffix
}

// resolveSide names the side table and its key. After a fault it reports false, and the name is the default.
func resolveSide(r *resolver) (named bool) {
	s := r.schema
	side := &s.Side
	side.Schema, side.Bare = s.Relation.Schema, DefaultSideName(s.Task)
	schema, name, err := chosenSide(s)
	if err != nil {
		r.faults = append(r.faults, err)
	} else {
		side.Schema, side.Bare = cmp.Or(schema, side.Schema), cmp.Or(name, side.Bare)
	}
	side.Name = s.Syntax.Qualify(side.Schema, side.Bare)
	side.ByKey = s.Syntax.Through(side.Name, "PRIMARY")
	var selected []string
	for i, c := range s.Key {
		ref := "key_" + strconv.Itoa(i+1)
		side.KeyRefs = append(side.KeyRefs, ref)
		selected = append(selected, s.Syntax.Exact(c, ref))
	}
	side.SelectKey = lists.Commas(selected)
	return err == nil
}

// chosenSide returns the schema and the name that the config gives the side table. Either may be empty.
func chosenSide(s *Schema) (schema, name string, err error) {
	if schema, err = s.Config.ChosenSideSchema(s.Dialect); err != nil || s.Config.SideTable == "" {
		return schema, "", err
	}
	own, name, err := splitTableName("SideTable", s.Config.SideTable)
	switch only := s.Syntax.OnlySchema; {
	case err != nil:
		return "", "", err
	case len(name) > dialect.MaxName:
		return "", "", tooLong("SideTable", name)
	case only != "" && own != "" && !strings.EqualFold(own, only):
		return "", "", fault.New("SideTable", "on SQLite it must be in the same file as the table; drop %q", own)
	case only != "":
		return "", name, nil
	case own != "" && schema != "" && own != schema:
		return "", "", fault.New("SideTable", "it names another schema than the side schema, %s; drop %q", schema, own)
	}
	return cmp.Or(own, schema), name, nil
}

// ChosenSideSchema returns SideSchema as the catalogue has it, or "" if the config leaves the schema open.
func (c Config) ChosenSideSchema(d *dialect.Dialect) (string, error) {
	given := c.SideSchema
	if given == "" {
		return "", nil
	}
	parts, err := dialect.SplitName(given)
	switch only := d.Syntax.OnlySchema; {
	case err != nil || len(parts) != 1 || parts[0] == "":
		return "", fault.New("SideSchema", "%q is not a schema's name; write one such as lastcall", given)
	case len(parts[0]) > dialect.MaxName:
		return "", tooLong("SideSchema", parts[0])
	case only == "":
		return parts[0], nil
	case !strings.EqualFold(parts[0], only):
		return "", fault.New("SideSchema", "SQLite has no schemas, so the side table must be beside the table; remove this, or make it %s for this task", only)
	}
	return "", nil
}

func tooLong(field, name string) error {
	return fault.New(field, "%q is longer than the %d bytes that every database keeps; shorten it", name, dialect.MaxName)
}
