package schema

import (
	"context"
	"errors"
	"slices"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// Load resolves a config against the database and finds every fault in it, with reads alone.
//
// Faults are joined lastcall.ConfigError values; any other error says that the database could not be asked.
// Beside faults it returns as much of the Schema as it could make, or nil. Only one without an error is sound.
func Load(ctx context.Context, pool client.Pool, req Request) (*Schema, error) {
	var faulted *Schema
	var faults error
	for tries := 0; ; tries++ {
		s, err := load(ctx, pool, req)
		if err != nil && faults != nil && ctx.Err() != nil {
			return faulted, faults // there was no time to find them twice
		}
		// A locked SQLite file may refuse even a read.
		locked := err != nil && !isFault(err) && req.Dialect.Engine.Classify(err) == dialect.Conflict
		// A fault in a table that exists must be found twice, since a migration that caused it may have been undone.
		unsure := isFault(err) && s != nil && (faults == nil || changedSince(ctx, pool, s))
		if unsure {
			faulted, faults = s, err
		}
		if again := locked || unsure; !again || !conn.BackOff(ctx, tries) {
			return s, err
		}
	}
}

// changedSince reports whether a migration has changed the user's table since it was described. The faults found meanwhile may then be none.
func changedSince(ctx context.Context, pool client.Pool, s *Schema) bool {
	now, err := Lookup(ctx, pool, s.Dialect, s.Config.Table)
	describe := func(c *dialect.Column) string { return c.Name + " " + c.Type }
	return err == nil && !slices.Equal(lists.Map(now.Columns, describe), lists.Map(s.Relation.Columns, describe))
}

func isFault(err error) bool { return errors.Is(err, lastcall.ErrConfig) }

func load(ctx context.Context, pool client.Pool, req Request) (*Schema, error) {
	faults := req.Config.Faults()
	if req.Config.Notify && req.Dialect.Notifier == nil {
		faults.Add("Notify", "only PostgreSQL can tell of another client's commit; leave it out, and wake the task yourself or poll more often")
		req.Config.Notify = false
	}
	rel, err := req.relation(ctx, pool)
	if isFault(err) {
		return nil, errors.Join(append(faults, err)...)
	} else if err != nil {
		return nil, err
	}
	s := &Schema{Config: req.Config.withDefaults(), Task: req.Task, Dialect: req.Dialect, Syntax: req.Dialect.Syntax, Relation: rel}
	s.Table.Name = s.Syntax.Qualify(rel.Schema, rel.Name)
	if rel.Unfit != "" {
		faults.Add("Table", "%s cannot be used: %s", s.Table.Name, rel.Unfit)
		return nil, faults.Err()
	}

	r := &resolver{schema: s, faults: faults}
	resolveKey(r)
	s.Syntax = s.Syntax.ForKey(s.Key)
	s.Group = r.optionalColumn("OrderedBy", s.Config.OrderedBy)
	s.Partition = r.optionalColumn("PartitionBy", s.Config.PartitionBy)
	s.Version = r.optionalColumn("Version", s.Config.Version)
	s.Created = r.optionalColumn("Created", s.Config.Created)
	resolveClauses(r)
	resolveOutputs(r, req.Struct, pool.Structs().ByName)
	resolveStatements(r, req.Statements)
	sideNamed := resolveSide(r)
	resolveHistory(s)
	checkPolicies(r)

	e := &examiner{pool: pool, schema: s, faults: &r.faults}
	if err := e.examine(ctx, req.Planned == nil); err != nil {
		return s, err
	}
	if len(r.faults) == 0 && req.Planned == nil {
		if err := resolveForms(ctx, pool, s); err != nil {
			return s, err
		}
		if err := checkFields(ctx, pool, r, req.Struct); err != nil {
			return s, err
		}
	}
	if purposeKnown := s.Key != nil && (s.Group != nil || s.Config.OrderedBy == ""); purposeKnown && sideNamed && !req.WithoutSide {
		if s.Side.SideState, err = checkSide(ctx, pool, s); err == nil {
			err = checkLeftBehind(ctx, pool, s)
		}
		if isFault(err) {
			r.faults = append(r.faults, err)
		} else if err != nil {
			return s, err
		}
	}
	return s, r.faults.Err()
}

func (req Request) relation(ctx context.Context, pool client.Pool) (*dialect.Relation, error) {
	if req.Planned != nil {
		return req.Planned, nil
	}
	return Lookup(ctx, pool, req.Dialect, req.Config.Table)
}

// checkPolicies refuses row security under which no row could be seen, or none marked.
func checkPolicies(r *resolver) {
	s := r.schema
	policies := s.Relation.RowSecurity
	if policies == nil {
		return
	}
	const problem = "row security applies to this account on %s, and it has no policy for %s, so %s; create one, or use an account with BYPASSRLS"
	r.faults.AddIf(!policies.Select, "Table", problem, s.Table.Name, "SELECT", "it sees no row")
	if s.Config.Delete {
		r.faults.AddIf(!policies.Delete, "Table", problem, s.Table.Name, "DELETE", "every row would be delivered for ever")
	} else {
		r.faults.AddIf(!policies.Update, "Table", problem, s.Table.Name, "UPDATE", "every row would be delivered for ever")
	}
}
