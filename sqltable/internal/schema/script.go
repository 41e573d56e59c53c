package schema

import (
	"context"
	"slices"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// Script returns all that a task needs in the database or is advised to have, as statements that are safe to run twice.
// s must have been loaded WithoutSide, since what is wrong with the side table may be what the script mends.
func Script(ctx context.Context, pool client.Pool, s *Schema) ([]string, error) {
	mends, usable, err := sideMends(ctx, pool, s)
	if err != nil {
		return nil, err
	}
	var script []string
	if s.Side.Schema != s.Relation.Schema {
		script = append(script, s.Dialect.Setup.CreateSchema(s.Side.Schema))
	}
	script = append(script, s.Dialect.Setup.CreateSide(sideSpec(s))...)
	for _, mend := range mends {
		if alreadyThere := len(mends) == 1 && slices.Contains(script, mend); !alreadyThere {
			script = append(script, mend)
		}
	}
	if !usable {
		script = append(script, s.Dialect.Catalog.Grant(ctx, pool, dialect.ToUseSide, s.Side.Name))
	}
	for _, spec := range systemTables(s) {
		statements, err := s.SystemTable(spec).Script(ctx, pool)
		if err != nil {
			return nil, err
		}
		script = append(script, statements...)
	}
	for _, advice := range adviseIndexes(s) {
		script = append(script, advice.Repeatable...)
	}
	return append(script, triggerDDL(s)...), nil
}

// sideMends returns what brings an existing side table up to date, and whether the current user needs no grant on it.
func sideMends(ctx context.Context, pool client.Pool, s *Schema) (mends []string, usable bool, err error) {
	side, err := s.Dialect.Catalog.Describe(ctx, pool, s.Side.Schema, s.Side.Bare)
	if err != nil && !isDenied(s, err) {
		return nil, false, err
	}
	now := *s
	now.Side.Exists = side != nil
	if err := checkLeftBehind(ctx, pool, &now); err != nil {
		return nil, false, err
	}
	if side == nil {
		if err := checkObstacle(ctx, pool, s); err != nil {
			return nil, false, err
		}
		usable, err = mayCreateSide(ctx, pool, s)
		return nil, usable, err
	}

	if _, commented := parsePurpose(side.Comment); !commented {
		if mends = recomment(s, side); mends != nil {
			side.Comment = sideSpec(s).Comment
		}
	}
	if problem := sideMisfit(s, side); problem != "" {
		return nil, false, fault.New("SideTable", "%s %s", s.Side.Name, problem)
	}
	for _, c := range OptionalColumns {
		if side.Column(c.Name) == nil {
			mends = append(mends, s.Dialect.Setup.AddColumn(side.Server, sideSpec(s), c)...)
		}
	}
	mends = append(mends, sideState(s, side).Retype...)
	if err = checkSideGrants(ctx, pool, s); isFault(err) {
		return mends, false, nil
	}
	return mends, true, err
}
