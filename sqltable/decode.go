package sqltable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// valueRow is a snapshot with the delivered value. The value is nil if err is set, or if it did not fit the demand.
type valueRow[T any] struct {
	snapshot
	value *T
}

// readValues reads rows for delivery, keeping values up to maxBytes in all. If the
// database or the driver refuses some row's data, it finds that row by halving.
func (s *session[T]) readValues(ctx context.Context, read reader, keys []key, maxBytes int) (map[key]valueRow[T], error) {
	found := make(map[key]valueRow[T], len(keys))
	bytes := 0
	for queue := [][]key{keys}; len(queue) > 0; queue = queue[1:] {
		keys, before := queue[0], bytes
		err := read(ctx, func(ctx context.Context, q querier) error {
			bytes = before // a read may be repeated
			d := decoder[T]{session: s, values: make([]T, min(len(keys), 64))}
			return s.readRows(ctx, q, s.valueSpec, keys, "", func(k key, snap snapshot, current *scanned) {
				row := valueRow[T]{snapshot: snap}
				if snap.err == nil && (bytes == 0 || bytes+snap.size <= maxBytes) {
					row.value, row.err = d.decode(current)
					bytes += snap.size
				}
				found[k] = row
			})
		})
		switch {
		case err == nil:
		case ctx.Err() != nil || errors.Is(err, errBroken) || s.dialect.classify(err) != classRefused:
			return nil, err
		case len(keys) > 1:
			queue = append(queue, keys[:len(keys)/2], keys[len(keys)/2:])
		default:
			found[keys[0]] = valueRow[T]{snapshot: snapshot{ungrouped: true, err: unreadableError{err}}}
		}
	}
	return found, nil
}

// unreadableError is the fault of a row of which nothing is known, not even its fingerprint.
type unreadableError struct{ cause error }

func (e unreadableError) Error() string { return "the row cannot be read: " + e.cause.Error() }

// decoder turns the rows of one query into values.
type decoder[T any] struct {
	*session[T]
	values []T // handed out one by one
	dest   []any
	names  []string
	kinds  []valueKind
}

func (d *decoder[T]) decode(current *scanned) (value *T, err error) {
	if len(d.values) == 0 {
		d.values = make([]T, 64)
	}
	value, d.values = &d.values[0], d.values[1:]
	defer func() {
		if p := recover(); p != nil { // in a field's own Scan method
			err = fmt.Errorf("panic: %v", p)
		}
		if err != nil {
			value, err = nil, fmt.Errorf("the row cannot be decoded: %w", err)
		}
	}()
	if row, ok := any(value).(*Row); ok {
		return value, d.decodeRow(row, current)
	}
	return value, d.decodeStruct(reflect.ValueOf(value).Elem(), current)
}

// decodeStruct scans the row a second time, which leaves every conversion to database/sql.
func (d *decoder[T]) decodeStruct(value reflect.Value, current *scanned) error {
	if d.dest == nil {
		_, d.dest = newCells(len(current.cells))
	}
	for i, o := range d.outputs {
		at := d.valueSpec.outputs[i]
		if slices.Contains(d.valueSpec.outputs[:i], at) { // a second field for the same column
			if err := current.rows.Scan(d.dest...); err != nil {
				return err
			}
		}
		d.dest[at] = value.FieldByIndex(o.field).Addr().Interface()
	}
	return current.rows.Scan(d.dest...)
}

func (d *decoder[T]) decodeRow(row *Row, current *scanned) (err error) {
	if d.names == nil {
		types, err := current.rows.ColumnTypes()
		if err != nil {
			return err
		}
		d.names = d.outputNames()
		for i, o := range d.outputs {
			d.kinds = append(d.kinds, d.kindOf(o, types[d.valueSpec.outputs[i]]))
		}
	}
	*row = Row{d.names, make([]any, len(d.names))}
	for i, at := range d.valueSpec.outputs {
		if row.values[i], err = normalize(current.cells[at].value, d.kinds[i]); err != nil {
			return fmt.Errorf("column %q: %w", d.names[i], err)
		}
	}
	return nil
}

func (l *layout) kindOf(o output, reported *sql.ColumnType) valueKind {
	switch {
	case o.json:
		return kindJSON
	case o.column != nil:
		return o.column.kind
	case l.syntax.name == SQLite:
		return sqliteKind(reported.DatabaseTypeName())
	}
	return kindOfType(reported.DatabaseTypeName())
}
