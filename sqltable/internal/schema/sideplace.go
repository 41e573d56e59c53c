package schema

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// sideField names the field that put the side table where it is.
func sideField(s *Schema) string {
	if s.Config.SideSchema != "" {
		return "SideSchema"
	}
	return "SideTable"
}

// checkLeftBehind refuses to start afresh while the task's entries lie in another schema.
func checkLeftBehind(ctx context.Context, q client.Querier, s *Schema) error {
	if s.Side.Exists && s.Config.SideSchema == "" {
		return nil
	}
	from, err := findLeftBehind(ctx, q, s)
	if from == "" || err != nil {
		return err
	}
	old, setup, side := s.Syntax.Qualify(from, s.Side.Bare), s.Dialect.Setup, sideSpec(s)
	if !s.Side.Exists {
		move := slices.Concat(createSideSchema(s), []string{setup.Move(from, side)}, setup.Recomment(side, nil))
		return fault.New(sideField(s), "the task's delivery ids and dead rows are in %s, and %s would start without them; stop the task everywhere, and run: %s",
			old, s.Side.Name, strings.Join(move, "; "))
	}
	hasEntries, err := client.First(ctx, q, "SELECT 1 FROM "+old+" LIMIT 1", nil, new(int))
	if hasEntries {
		return fault.New(sideField(s), "%s still holds delivery ids or dead rows of the task, though %s exists; stop the task everywhere, "+
			"and drop the one whose entries you can do without", old, s.Side.Name)
	}
	if isDenied(s, err) {
		return nil // then it is another account's
	}
	return err
}

// findLeftBehind returns the schema that has an earlier side table of the task, or "".
// One of the same name may as well belong to another tenant's table of the same name.
func findLeftBehind(ctx context.Context, q client.Querier, s *Schema) (string, error) {
	var tables map[string]string
	if s.Config.SideSchema != "" {
		var err error
		if tables, err = s.Dialect.Setup.Namesakes(ctx, q, s.Relation.Name); err != nil {
			return "", err
		}
	}
	sides, err := s.Dialect.Setup.Namesakes(ctx, q, s.Side.Bare)
	if err != nil {
		return "", err
	}
	for _, schema := range slices.Sorted(maps.Keys(sides)) {
		purpose, ours := parsePurpose(sides[schema])
		if !ours || schema == s.Side.Schema || purpose.Get("table") != s.Relation.Name {
			continue
		}
		switch {
		case purpose.Has("schema"):
			ours = purpose.Get("schema") == s.Relation.Schema
		case s.Config.SideSchema == "":
			ours = false
		case schema != s.Relation.Schema:
			// SideTable put it there, and it does not say for which schema. It is the task's if no other table could own it.
			ours = len(tables) == 1
		}
		if ours {
			return schema, nil
		}
	}
	return "", nil
}

// CheckCreatable finds, with reads alone, what would keep [Install] from creating the side table.
func CheckCreatable(ctx context.Context, pool client.Pool, s *Schema) error {
	if s.Side.Exists {
		return nil
	}
	if err := checkObstacle(ctx, pool, s); err != nil {
		return err
	}
	hasSchema, err := s.Dialect.Setup.HasSchema(ctx, pool, s.Side.Schema)
	if err != nil {
		return err
	}
	var fix []string
	if !hasSchema {
		fix = append(fix, s.Dialect.Setup.CreateSchema(s.Side.Schema))
	}
	switch may, err := mayCreateSide(ctx, pool, s); {
	case err != nil:
		return err
	case !may:
		fix = append(fix, s.Dialect.Catalog.Grant(ctx, pool, dialect.ToCreateSide, s.Side.Name))
		return fault.New(sideField(s), "%s cannot be created by this account; run: %s; or have it created with the statements that `lastcall ddl` prints",
			s.Side.Name, strings.Join(fix, "; "))
	case !hasSchema && s.Config.SideSchema == "":
		return fault.New("SideTable", "%s cannot be created, because its schema does not exist; run: %s", s.Side.Name, fix[0])
	}
	return nil
}

func checkObstacle(ctx context.Context, q client.Querier, s *Schema) error {
	obstacle, err := s.Dialect.Setup.Obstacle(ctx, q, sideSpec(s))
	if obstacle != "" {
		return fault.New("SideTable", "%s cannot be created: %s", s.Side.Name, obstacle)
	}
	return err
}

func mayCreateSide(ctx context.Context, pool client.Pool, s *Schema) (may bool, err error) {
	err = client.InTrial(ctx, pool, func(tx client.Tx) (err error) {
		may, err = s.Dialect.Setup.MayCreate(ctx, tx, sideSpec(s))
		return err
	})
	return may, err
}
