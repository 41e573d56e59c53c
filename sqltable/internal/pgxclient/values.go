package pgxclient

import (
	"database/sql/driver"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// Keys and hashes are made of the values that pgx's database/sql driver gives, and are stored. So this file must give
// the same for every type, or a process on pgx and one on database/sql would each take the other's rows for edited.

// decoder turns a column's bytes, which are not NULL, into a value.
type decoder func(src []byte) (any, error)

// decoders are for the types that are read in binary where the pool's mode allows. All others are read as text.
var decoders = map[uint32]func(*pgtype.Map, pgconn.FieldDescription) decoder{
	pgtype.BoolOID:        scanned(asItIs[bool]),
	pgtype.ByteaOID:       scanned(asItIs[[]byte]),
	pgtype.Int2OID:        scanned(asItIs[int64]),
	pgtype.Int4OID:        scanned(asItIs[int64]),
	pgtype.Int8OID:        scanned(asItIs[int64]),
	pgtype.Float4OID:      scanned(func(f float32) (driver.Value, error) { return float64(f), nil }),
	pgtype.Float8OID:      scanned(asItIs[float64]),
	pgtype.OIDOID:         scanned(pgtype.Uint32.Value),
	pgtype.CIDOID:         scanned(pgtype.Uint32.Value),
	pgtype.XIDOID:         scanned(pgtype.Uint32.Value),
	pgtype.DateOID:        scanned(pgtype.Date.Value),
	pgtype.TimestampOID:   scanned(pgtype.Timestamp.Value),
	pgtype.TimestamptzOID: scanned(pgtype.Timestamptz.Value),
}

var resultFormats = func() pgx.QueryResultFormatsByOID {
	formats := pgx.QueryResultFormatsByOID{}
	for oid := range decoders {
		formats[oid] = pgx.BinaryFormatCode
	}
	return formats
}()

func decoderFor(types *pgtype.Map, column pgconn.FieldDescription) decoder {
	if newDecoder := decoders[column.DataTypeOID]; newDecoder != nil {
		return newDecoder(types, column)
	}
	switch column.DataTypeOID {
	case pgtype.JSONOID, pgtype.JSONBOID, pgtype.XMLOID:
		return scanned(asItIs[[]byte])(types, column)
	}
	return scanned(asItIs[string])(types, column)
}

// scanned makes decoders that have pgx scan a T, and then convert it.
func scanned[T any](convert func(T) (driver.Value, error)) func(*pgtype.Map, pgconn.FieldDescription) decoder {
	return func(types *pgtype.Map, column pgconn.FieldDescription) decoder {
		target := new(T)
		plan := types.PlanScan(column.DataTypeOID, column.Format, target)
		return func(src []byte) (any, error) {
			if err := plan.Scan(src, target); err != nil {
				return nil, err
			}
			return convert(*target)
		}
	}
}

func asItIs[T any](value T) (driver.Value, error) { return value, nil }
