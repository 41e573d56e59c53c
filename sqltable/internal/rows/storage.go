package rows

import (
	"context"
	"database/sql"
	"sync/atomic"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// Storage reads what identifies the storage of the user's table; see identity.Stamp. It is safe for concurrent use.
type Storage struct {
	DB   *conn.DB
	last atomic.Pointer[sql.NullInt64]
}

// Read asks the database.
func (s *Storage) Read(ctx context.Context, sch *schema.Schema) (id sql.NullInt64, err error) {
	err = s.DB.Direct(ctx, conn.Options{Job: "identify the table"}, func(ctx context.Context, q client.Querier) (err error) {
		id, err = sch.Dialect.Observer.Storage(ctx, q, sch.Relation)
		return err
	})
	if err == nil {
		s.last.Store(&id)
	}
	return id, err
}

// Last returns what Read last did. It suits the stamp of a row that is read afterwards: a storage that is too old
// can at worst renew the id of an edited row, where one that is too new could lend an id to a different row.
func (s *Storage) Last() sql.NullInt64 {
	if id := s.last.Load(); id != nil {
		return *id
	}
	return sql.NullInt64{}
}
