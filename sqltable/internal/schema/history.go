package schema

import (
	"context"
	"errors"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/systable"
)

// resolveHistory places the history's table, once the side table has its place.
func resolveHistory(s *Schema) {
	if s.Config.History > 0 {
		s.History = s.SystemTable(systable.History(s.Task))
	}
}

// InstallHistory creates the history's table, if the task keeps one and it is missing.
func InstallHistory(ctx context.Context, db *conn.DB, s *Schema) error {
	if s.History == nil {
		return nil
	}
	return historyFault(s.History.Ensure(ctx, db))
}

// CheckHistory returns the error that InstallHistory would, and changes nothing.
func CheckHistory(ctx context.Context, pool client.Pool, s *Schema) error {
	if s.History == nil {
		return nil
	}
	return historyFault(s.History.Check(ctx, pool))
}

func historyFault(err error) error {
	if errors.Is(err, systable.ErrUnusable) {
		return fault.New("History", "%v", err)
	}
	return err
}
