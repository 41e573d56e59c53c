package lastcall_test

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) {
	time.Local = time.UTC // for the golden files
	m.Run()
}

func checkGolden(t *testing.T, name, got string) {
	t.Helper()
	path := "testdata/" + name
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || string(want) != got {
		t.Errorf("%s differs (%v); got:\n%s", path, err, got)
	}
}

// The JSON fields are a promise to programs outside, so a golden file may only gain fields.
func TestStatusAndReportKeepTheirShape(t *testing.T) {
	withApp(t, lastcall.Config{}, func(b *bench) {
		b.Add(b.closer("db"))
		b.Add(lastcall.Func("push", func(ctx context.Context) error {
			lastcall.Begin(ctx, "before").End(lastcall.Finished)
			during, back, lost := lastcall.Begin(ctx, "during"), lastcall.Begin(ctx, "back"), lastcall.Begin(ctx, "row\x1b[2J")
			<-ctx.Done()
			time.Sleep(1500 * time.Millisecond)
			during.End(lastcall.Finished)
			back.End(lastcall.HandedBack)
			lost.End(lastcall.Lost)
			lost.End(lastcall.Finished)
			return nil
		}))
		status := make(chan lastcall.Status, 1)
		time.AfterFunc(2*time.Second, func() { status <- b.Status() })
		_ = b.run(time.Second, 3)

		report := b.Report()
		checkGolden(t, "report.txt", report.String())
		for name, v := range map[string]any{"status.json": <-status, "report.json": report} {
			text, err := json.MarshalIndent(v, "", "  ")
			if err != nil {
				t.Fatal(err)
			}
			checkGolden(t, name, string(text)+"\n")
		}

		var back lastcall.Report
		text, _ := json.Marshal(report)
		if err := json.Unmarshal(text, &back); err != nil || !reflect.DeepEqual(back.Phases, report.Phases) {
			t.Errorf("the report does not survive JSON (%v): %+v", err, back)
		}
	})
}
