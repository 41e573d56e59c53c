package assemble

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
)

// slowPipeline takes a second to verify.
type slowPipeline struct {
	pipeline
	name string
}

func (p slowPipeline) verify(context.Context, purpose) (TaskFindings, problems) {
	time.Sleep(time.Second)
	return TaskFindings{Name: p.name}, nil
}

func TestTasksAreVerifiedSideBySideAndReportedInOrder(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		var ps pipelines
		for i := range 200 {
			ps.all = append(ps.all, slowPipeline{name: strconv.Itoa(i)})
		}
		began := time.Now()
		findings, _ := ps.verify(t.Context(), forRunning)
		if took := time.Since(began); took > 5*time.Second {
			t.Errorf("200 tasks of a second each took %v", took)
		}
		for i, found := range findings {
			if found.Name != strconv.Itoa(i) {
				t.Fatalf("task %s is in place %d", found.Name, i)
			}
		}
	})
}
