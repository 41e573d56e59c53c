package schema

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// checkSide looks the side table up, and refuses one that was made for something else or cannot be used.
func checkSide(ctx context.Context, pool client.Pool, s *Schema) (SideState, error) {
	catalog, side := s.Dialect.Catalog, s.Side.Name
	rel, err := catalog.Describe(ctx, pool, s.Side.Schema, s.Side.Bare)
	if isDenied(s, err) {
		return SideState{}, denied("SideTable", "%s cannot be read: %v; run: %s", side, err, catalog.Grant(ctx, pool, dialect.ToCreateSide, side))
	}
	if rel == nil || err != nil {
		return SideState{}, err
	}
	if problem := sideMisfit(s, rel); problem != "" {
		return SideState{}, fault.New("SideTable", "%s %s", side, problem)
	}
	if err := checkSideGrants(ctx, pool, s); err != nil {
		return SideState{}, err
	}

	state := sideState(s, rel)
	if state.Extended && state.Retype == nil {
		return state, nil
	}
	if state.Alterable, err = s.Dialect.Observer.MayAlter(ctx, pool, side); err == nil && !state.Alterable && state.Retype != nil {
		err = fault.New("SideTable", "%s does not follow the type of the key, and this account may not alter it; run: %s", side, strings.Join(state.Retype, "; "))
	}
	return state, err
}

func isDenied(s *Schema, err error) bool {
	return err != nil && s.Dialect.Engine.Classify(err) == dialect.Denied
}

func checkSideGrants(ctx context.Context, pool client.Pool, s *Schema) error {
	side := s.Side.Name
	for _, statement := range []string{
		"INSERT INTO " + side + " (token) SELECT token FROM " + side + " WHERE 1 = 0",
		"UPDATE " + side + " SET token = token WHERE 1 = 0",
		"DELETE FROM " + side + " WHERE 1 = 0",
	} {
		err := try(ctx, pool, s.Dialect.Engine, statement, nil)
		if isDenied(s, err) {
			return denied("SideTable", "%s cannot be used: %v; run: %s", side, err, s.Dialect.Catalog.Grant(ctx, pool, dialect.ToUseSide, side))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sideState works out what a side table that fits still lacks.
func sideState(s *Schema, side *dialect.Relation) SideState {
	missing := lists.Filter(OptionalColumns, func(c dialect.Column) bool { return side.Column(c.Name) == nil })
	state := SideState{Exists: true, Extended: len(missing) == 0}
	if !state.Extended {
		state.AddColumns = s.Syntax.AddColumns(s.Side.Name, lists.Map(missing, declaration))
	}
	for i, c := range s.Key {
		if ref := s.Side.KeyRefs[i]; !followsKey(s, side.Column(ref), c) {
			state.Retype = append(state.Retype, s.Syntax.Retype(s.Side.Name, ref, c))
		}
	}
	return state
}

func followsKey(s *Schema, own, c *dialect.Column) bool {
	return s.Syntax.LooseTypes || own.Definition == c.Definition
}

// keepsIDs reports whether keys read the same in two types. Only then do their delivery ids survive a change from one to the other.
func keepsIDs(from, to *dialect.Column) bool {
	return from.Kind == to.Kind && slices.Contains([]dialect.Kind{dialect.Integer, dialect.Text, dialect.Binary}, to.Kind)
}

// sideMisfit says why an existing table cannot be the task's side table, or returns "".
func sideMisfit(s *Schema, side *dialect.Relation) string {
	found, ours := parsePurpose(side.Comment)
	if !ours {
		if mend := recomment(s, side); mend != nil {
			return "lacks the comment that marks a side table, which a dump or a migration may have dropped; if it is this task's, run: " + strings.Join(mend, "; ")
		}
		return "exists, but lacks the comment and the columns of a side table; name another"
	}
	if format, err := strconv.Atoi(found.Get("format")); err != nil || format != sideFormat {
		return fmt.Sprintf("has format %s, from a newer lastcall than this one, which reads format %d; upgrade", found.Get("format"), sideFormat)
	}
	if owner := found.Get("schema"); owner != "" && owner != s.Relation.Schema {
		return fmt.Sprintf("belongs to the table %s in %s; name another side schema or side table; or if %[2]s was renamed to %s, run: %s",
			found.Get("table"), owner, s.Relation.Schema, strings.Join(recomment(s, side), "; "))
	}
	for _, field := range []string{"table", "key", "ordered_by"} {
		if want := sidePurpose(s)[field]; !slices.Equal(found[field], want) {
			return fmt.Sprintf("was made for %s %q, not %q; name another side table, or stop the task everywhere and drop this one, "+
				"which forgets its delivery ids and dead rows", field, lists.Commas(found[field]), lists.Commas(want))
		}
	}
	if side.Unfit != "" {
		return "cannot be used: " + side.Unfit
	}
	for i, c := range s.Key {
		own := side.Column(s.Side.KeyRefs[i])
		if own == nil || !followsKey(s, own, c) && !keepsIDs(own, c) {
			return fmt.Sprintf("does not follow the type of the key; alter its column %s to %s", s.Side.KeyRefs[i], c.Definition)
		}
	}
	return ""
}

// OtherSideTables returns the quoted names of the other side tables that were made for the user's table.
func OtherSideTables(ctx context.Context, q client.Querier, s *Schema) (names []string, err error) {
	for _, schema := range slices.Compact([]string{s.Side.Schema, s.Relation.Schema}) {
		comments, err := s.Dialect.Catalog.Comments(ctx, q, schema)
		if err != nil {
			return nil, err
		}
		for name, comment := range comments {
			purpose, ours := parsePurpose(comment)
			sameTable := ours && purpose.Get("table") == s.Relation.Name && cmp.Or(purpose.Get("schema"), s.Relation.Schema) == s.Relation.Schema
			if quoted := s.Syntax.Qualify(schema, name); sameTable && quoted != s.Side.Name {
				names = append(names, quoted)
			}
		}
	}
	slices.Sort(names)
	return names, nil
}
