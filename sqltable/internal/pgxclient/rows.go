package pgxclient

import (
	"bytes"
	"database/sql"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// rows never calls pgx's own Scan, which ends the whole query at the first row that does not fit.
type rows struct {
	result pgx.Rows
	// columns and values are made at the first row.
	columns []column
	values  []any
}

type column struct {
	decode decoder
	// plan scans into a target of the type planned.
	plan    pgtype.ScanPlan
	planned reflect.Type
}

func (r *rows) Next() bool {
	if !r.result.Next() {
		return false
	}
	if r.columns == nil {
		fields := r.result.FieldDescriptions()
		r.columns, r.values = make([]column, len(fields)), make([]any, len(fields))
		for i, field := range fields {
			r.columns[i].decode = decoderFor(r.types(), field)
		}
	}
	return true
}

func (r *rows) types() *pgtype.Map { return r.result.Conn().TypeMap() }

func (r *rows) Values() (_ []any, err error) {
	for i, src := range r.result.RawValues() {
		if r.values[i], err = r.value(i, src); err != nil {
			return nil, r.inColumn(i, err)
		}
	}
	return r.values, nil
}

func (r *rows) value(i int, src []byte) (any, error) {
	if src == nil {
		return nil, nil
	}
	return r.columns[i].decode(src)
}

func (r *rows) Scan(dest ...any) error { return r.eachColumn(dest, r.scan) }
func (r *rows) Fill(dest ...any) error { return r.eachColumn(dest, r.fill) }

func (r *rows) eachColumn(dest []any, convert func(i int, src []byte, target any) error) error {
	raw := r.result.RawValues()
	if len(dest) != len(raw) {
		return fmt.Errorf("%d targets for %d columns", len(dest), len(raw))
	}
	for i, target := range dest {
		if target == nil {
			continue
		}
		if err := convert(i, raw[i], target); err != nil {
			return r.inColumn(i, err)
		}
	}
	return nil
}

// scan is fill, except for the targets that database/sql would give something else.
func (r *rows) scan(i int, src []byte, target any) error {
	value, err := r.value(i, src)
	if err != nil {
		return err
	}
	binary, isBinary := value.([]byte)
	switch target := target.(type) {
	case sql.Scanner:
		return target.Scan(value)
	case *any:
		if *target = value; isBinary {
			*target = bytes.Clone(binary)
		}
		return nil
	case *string:
		if isBinary {
			*target = string(binary)
			return nil
		}
	}
	return r.fill(i, src, target)
}

func (r *rows) fill(i int, src []byte, target any) error {
	c := &r.columns[i]
	if typ := reflect.TypeOf(target); typ != c.planned {
		c.plan, c.planned = r.plan(i, target), typ
	}
	return c.plan.Scan(src, target)
}

func (r *rows) plan(i int, target any) pgtype.ScanPlan {
	field := r.result.FieldDescriptions()[i]
	return r.types().PlanScan(field.DataTypeOID, field.Format, target)
}

func (r *rows) inColumn(i int, err error) error {
	return fmt.Errorf("column %q: %w", r.result.FieldDescriptions()[i].Name, err)
}

func (r *rows) TypeNames() (names []string, _ error) {
	for _, field := range r.result.FieldDescriptions() {
		name := strconv.FormatUint(uint64(field.DataTypeOID), 10)
		if known, ok := r.types().TypeForOID(field.DataTypeOID); ok {
			name = strings.ToUpper(known.Name)
		}
		names = append(names, name)
	}
	return names, r.Err()
}

func (r *rows) Err() error { return r.result.Err() }

func (r *rows) Close() error {
	r.result.Close()
	return r.Err()
}
