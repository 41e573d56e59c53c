package logqueue

import (
	"log/slog"
	"reflect"
)

// omitted stands for a value that could have changed before its line was written.
const omitted = "(omitted: the log was behind)"

// snapshot returns a record that is safe to write after its caller has moved on, and perhaps changed
// a map or a struct that it logged. Such values are left out. Turning them into text instead would
// slip them past a handler that hides secrets by their type.
func snapshot(record slog.Record) slog.Record {
	copied := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	for attr := range record.Attrs {
		copied.AddAttrs(snapshotAttr(attr))
	}
	return copied
}

func snapshotAttr(attr slog.Attr) slog.Attr {
	attr.Value = attr.Value.Resolve()
	switch attr.Value.Kind() {
	case slog.KindGroup:
		var members []slog.Attr
		for _, member := range attr.Value.Group() {
			members = append(members, snapshotAttr(member))
		}
		attr.Value = slog.GroupValue(members...)
	case slog.KindAny:
		attr.Value = slog.AnyValue(snapshotValue(attr.Value.Any()))
	default: // the other kinds cannot change
	}
	return attr
}

func snapshotValue(value any) any {
	if _, isError := value.(error); isError || value == nil {
		return value
	}
	switch v := reflect.ValueOf(value); {
	case selfContained(v.Type()):
		return value
	case v.Kind() == reflect.Slice && selfContained(v.Type().Elem()):
		return reflect.AppendSlice(reflect.Zero(v.Type()), v).Interface()
	}
	return omitted
}

// selfContained reports whether a copy of a value of this type shares nothing with the original.
func selfContained(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.UnsafePointer, reflect.Map, reflect.Slice, reflect.Interface, reflect.Chan, reflect.Func:
		return false
	case reflect.Array:
		return selfContained(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !selfContained(field.Type) {
				return false
			}
		}
		return true
	default:
		return true
	}
}
