package rows

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/lastcall/lastcall/internal/scope"
)

// valuesPerAllocation is how many items are allocated together. Any one of them keeps the others in memory.
const valuesPerAllocation = 64

// decoder turns the rows of one query into items.
type decoder[T any] struct {
	selection *selection
	spare     []T

	dest  []any // for structs
	names []string
}

func newDecoder[T any](sel *selection, rows int) *decoder[T] {
	return &decoder[T]{selection: sel, spare: make([]T, min(rows, valuesPerAllocation))}
}

func (d *decoder[T]) decode(current scanned) (*T, error) {
	if len(d.spare) == 0 {
		d.spare = make([]T, valuesPerAllocation)
	}
	item := &d.spare[0]
	d.spare = d.spare[1:]
	err := scope.Catch(func() error { // a field's own Scan method may panic
		if d.selection.schema.Records {
			return d.decodeRecord(asRecord(item), current)
		}
		return d.decodeStruct(reflect.ValueOf(item).Elem(), current)
	})
	if err != nil {
		return nil, fmt.Errorf("the row cannot be decoded: %w", err)
	}
	return item, nil
}

// decodeStruct scans the row a second time, which leaves every conversion to the client.
func (d *decoder[T]) decodeStruct(item reflect.Value, current scanned) error {
	if d.dest == nil {
		d.dest = make([]any, len(current.values))
	}
	places := d.selection.outputs
	for i, o := range d.selection.schema.Outputs {
		if secondField := slices.Contains(places[:i], places[i]); secondField {
			if err := current.rows.Fill(d.dest...); err != nil {
				return err
			}
		}
		d.dest[places[i]] = item.FieldByIndex(o.Field).Addr().Interface()
	}
	return current.rows.Fill(d.dest...)
}

func (d *decoder[T]) decodeRecord(record *Record, current scanned) (err error) {
	s := d.selection.schema
	if d.names == nil {
		d.names = s.OutputNames()
	}
	*record = Record{names: d.names, values: make([]any, len(d.names))}
	for i, at := range d.selection.outputs {
		if form := s.Outputs[i].Form; form.Array {
			record.values[i], err = normalizeArray(current.values[at], form.Kind)
		} else {
			record.values[i], err = normalize(current.values[at], form.Kind, s.Relation.Link)
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", d.names[i], err)
		}
	}
	return nil
}
