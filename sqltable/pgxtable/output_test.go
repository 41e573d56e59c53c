package pgxtable_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/lastcall/lastcall/internal/testenv"
)

// The examples need a server, so their output is checked here, where a missing one can skip the test.
func TestExamples(t *testing.T) {
	for _, example := range []struct {
		run  func()
		want string
	}{
		{ExampleNew, "1 [tea milk]\n2 [bread]\n"},
		{ExampleInTx, "42 <nil>\n"},
		{ExampleInTxBatch, "42 <nil>\n"},
		{Example_notify, "true\nfalse <nil>\n"},
		{ExampleTable, "[id customer_id items total] 2 <nil>\n"},
	} {
		t.Setenv("DATABASE_URL", testenv.NewDB(t, testenv.Postgres).DSN)
		if got := outputOf(t, example.run); got != example.want {
			t.Errorf("got %q, want %q", got, example.want)
		}
	}
}

func outputOf(t *testing.T, example func()) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	must(t, err)
	defer file.Close()
	stdout := os.Stdout
	defer func() { os.Stdout = stdout }()
	os.Stdout = file
	example()
	output, err := os.ReadFile(file.Name())
	must(t, err)
	return string(output)
}
