package rows

import "testing"

func TestAPlainRowBecomesJSONInOneAllocation(t *testing.T) {
	r := Record{names: []string{"id", "body"}, values: []any{int64(1000), "shipped"}}
	var got []byte
	allocations := testing.AllocsPerRun(100, func() { got, _ = r.MarshalJSON() })
	if string(got) != `{"id":1000,"body":"shipped"}` || allocations > 1 {
		t.Errorf("got %s in %v allocations", got, allocations)
	}
}
