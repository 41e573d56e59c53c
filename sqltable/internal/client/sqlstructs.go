package client

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// sqlStructs is what database/sql can do with a struct.
type sqlStructs struct{ pool Querier }

func (sqlStructs) Structs() Structs {
	return Structs{
		Client: "database/sql",
		Remedy: "give it a type that fits, or one with a Scan method (package pgxtable scans PostgreSQL's arrays and JSON)",
	}
}

// Unfillable follows the conversions of database/sql, and gives a field the benefit of every doubt.
func (s sqlStructs) Unfillable(ctx context.Context, nulls string, fields []Field) (unfillable []int, err error) {
	for i, f := range fields {
		if f.Nullable && f.Type.Kind() == reflect.Pointer {
			continue // it holds NULL, which may be all that the column has
		}
		target := f.Type
		for target.Kind() == reflect.Pointer {
			target = target.Elem()
		}
		fits, known := converts(f.Easiest, target)
		if !known {
			if fits, err = s.driverScans(ctx, nulls, len(fields), i, target); err != nil {
				return nil, err
			}
		}
		if !fits {
			unfillable = append(unfillable, i)
		}
	}
	return unfillable, nil
}

// converts reports whether database/sql can store a value, or any value if it is nil, in the target type.
// known is false for a type that database/sql has no conversion to.
func converts(value any, target reflect.Type) (fits, known bool) {
	zero := reflect.Zero(target)
	switch kind := target.Kind(); {
	case reflect.PointerTo(target).Implements(reflect.TypeFor[sql.Scanner]()),
		kind == reflect.Interface, kind == reflect.String,
		kind == reflect.Slice && target.Elem().Kind() == reflect.Uint8:
		return true, true
	case zero.CanInt(), zero.CanUint(), zero.CanFloat():
		_, err := strconv.ParseFloat(fmt.Sprint(value), 64)
		return value == nil || err == nil, true
	case kind == reflect.Bool:
		_, err := strconv.ParseBool(fmt.Sprint(value))
		return value == nil || err == nil, true
	case reflect.TypeFor[time.Time]().ConvertibleTo(target):
		_, isTime := value.(time.Time)
		return value == nil || isTime, true
	}
	return false, false
}

// driverScans reports whether the driver takes over the scanning of one column, as pgx's does from Go 1.27 on.
func (s sqlStructs) driverScans(ctx context.Context, nulls string, columns, column int, target reflect.Type) (scans bool, err error) {
	dest := make([]any, columns)
	dest[column] = reflect.New(target).Interface()
	err = EachRow(ctx, s.pool, nulls, nil, func(rows Rows) error {
		refusal := rows.Fill(dest...)
		scans = refusal == nil || !strings.Contains(refusal.Error(), "unsupported Scan")
		return nil
	})
	return scans, err
}
