package admin_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/lastcall/lastcall/admin"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// fill gives every field under v a value, so that omitempty hides none and a new one shows.
func fill(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)))
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value)
			}
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case v.Type().Name() == "Duration":
		v.SetInt(int64(1500 * time.Millisecond))
	case v.Kind() == reflect.String:
		v.SetString("text")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

// Scripts depend on this JSON: fields may be added, but none renamed or removed.
func TestStatusJSONKeepsItsFields(t *testing.T) {
	const golden = "testdata/status.json"
	var status, read admin.Status
	fill(reflect.ValueOf(&status).Elem())
	got, err := json.MarshalIndent(status, "", "  ")
	if got = append(got, '\n'); err == nil && *update {
		err = os.WriteFile(golden, got, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	want, err := os.ReadFile(golden)
	if err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s differs (%v); if fields were only added, run with -update:\n%s", golden, err, got)
	}
	// A field that another of the same name hides is missing from both sides above.
	if err := json.Unmarshal(want, &read); err != nil || !reflect.DeepEqual(read, status) {
		t.Errorf("a client reads it as %+v, %v", read, err)
	}
}
