package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// retypeLimit is the time that changing the type of the side table's key may take. It rewrites the table.
const retypeLimit = 10 * time.Minute

// Install creates the side table if there is none, brings one that exists up to date, and returns the Schema as it is then.
//
// Each step is one transaction, so it is safe under a kill and beside other processes that do the same.
// None waits long for a lock. If the optional columns cannot be added now, the Schema says so and is sound without them.
func Install(ctx context.Context, db *conn.DB, s *Schema) (*Schema, error) {
	if !s.Side.Exists {
		return create(ctx, db, s)
	}
	if !s.Side.Alterable {
		return s, nil
	}
	// What counts is the table afterwards, since a peer may have been quicker.
	retypeErr := runDDL(ctx, db, conn.Options{Impatient: true, Limit: retypeLimit}, s.Side.Retype)
	_ = runDDL(ctx, db, conn.Options{Impatient: true}, s.Side.AddColumns)
	s, err := lookAgain(ctx, db, s)
	if err == nil && s.Side.Retype != nil {
		return nil, fmt.Errorf("%s does not follow the type of the key, and could not be altered: %w", s.Side.Name, retypeErr)
	}
	return s, err
}

func lookAgain(ctx context.Context, db *conn.DB, s *Schema) (_ *Schema, err error) {
	now := *s
	now.Side.SideState, err = checkSide(ctx, db.Pool(), s)
	return &now, err
}

func create(ctx context.Context, db *conn.DB, s *Schema) (*Schema, error) {
	if err := checkObstacle(ctx, db.Pool(), s); err != nil {
		return nil, err
	}
	sure, createErr := confirm(ctx, db.Pool(), s.Dialect.Engine, func() error {
		if err := ensureSideSchema(ctx, db, s); err != nil {
			return err
		}
		return runDDL(ctx, db, conn.Options{}, s.Syntax.SideDDL(sideSpec(s)))
	})
	s, err := lookAgain(ctx, db, s) // a peer may have been quicker
	if s.Side.Exists || err != nil {
		return s, err
	}
	problem := fmt.Sprintf("%s cannot be created: %v", s.Side.Name, cmp.Or(createErr, errors.New("it is not in the catalogue")))
	if createErr != nil && !sure {
		return nil, errors.New(problem)
	}
	if isDenied(s, createErr) {
		grant := s.Dialect.Catalog.Grant(ctx, db.Pool(), dialect.ToCreateSide, s.Side.Name)
		problem += "; run: " + grant + "; or have it created with the statements that `lastcall ddl` prints"
	}
	return nil, fault.New(sideField(s), "%s", problem)
}

// ensureSideSchema looks first, because even IF NOT EXISTS takes the right to create schemas.
func ensureSideSchema(ctx context.Context, db *conn.DB, s *Schema) error {
	statements := createSideSchema(s)
	if statements == nil {
		return nil
	}
	if exists, err := s.Dialect.Setup.HasSchema(ctx, db.Pool(), s.Side.Schema); exists || err != nil {
		return err
	}
	err := runDDL(ctx, db, conn.Options{}, statements)
	if peerWasQuicker, _ := s.Dialect.Setup.HasSchema(ctx, db.Pool(), s.Side.Schema); peerWasQuicker {
		return nil
	}
	return err
}

func runDDL(ctx context.Context, db *conn.DB, opts conn.Options, statements []string) error {
	if len(statements) == 0 {
		return nil
	}
	opts.Job, opts.NoSideTable = "set up the side table", true
	return db.Write(ctx, opts, func(ctx context.Context, tx client.Querier) error {
		for _, statement := range statements {
			if _, err := tx.Exec(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
}
