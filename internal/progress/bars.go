package progress

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/lastcall/lastcall/task"
)

const (
	redraw  = 150 * time.Millisecond
	recount = time.Second
)

// Console is a terminal shared by the log and the bars. While bars are drawn,
// what is written appears above them.
type Console struct {
	out  io.Writer
	bars atomic.Pointer[mpb.Progress]
}

// NewConsole returns a Console that writes to out.
func NewConsole(out io.Writer) *Console { return &Console{out: out} }

func (c *Console) Write(p []byte) (int, error) {
	if bars := c.bars.Load(); bars != nil {
		// The return undoes the ^C that a terminal echoes.
		if _, err := bars.Write(append([]byte{'\r'}, p...)); err == nil {
			return len(p), nil
		}
	}
	return c.out.Write(p)
}

// Bars draws a bar for each task until ctx ends, and leaves their last state on
// the screen.
func (c *Console) Bars(ctx context.Context, tasks []*task.Task) {
	p := mpb.New(mpb.WithOutput(c.out), mpb.WithAutoRefresh(), mpb.WithRefreshRate(redraw))
	c.bars.Store(p)
	defer c.bars.Store(nil)

	bars := make([]*bar, len(tasks))
	for i, t := range tasks {
		bars[i] = newBar(p, t)
	}
	ticker := time.NewTicker(redraw)
	defer ticker.Stop()
	for ctx.Err() == nil {
		for _, b := range bars {
			b.update(ctx)
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
	for _, b := range bars {
		b.update(ctx)
		b.Abort(false)
	}
	p.Wait()
}

type bar struct {
	*mpb.Bar
	task    *task.Task
	total   int64 // settled here, plus pending anywhere, at the last count
	capped  bool
	counted time.Time
	label   atomic.Value
}

func newBar(p *mpb.Progress, t *task.Task) *bar {
	b := &bar{task: t}
	b.label.Store("")
	b.Bar = p.AddBar(0,
		mpb.PrependDecorators(decor.Name(t.Name(), decor.WCSyncSpaceR)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return fmt.Sprint(b.label.Load()) }, decor.WCSyncSpaceR)),
	)
	return b
}

func (b *bar) update(ctx context.Context) {
	s := b.task.Stats()
	settled := s.Done + s.Dead
	if ctx.Err() == nil && time.Since(b.counted) >= recount {
		// Stats came first, so rows settled meanwhile make the total low, never high.
		if left, ok := backlog(ctx, b.task); ok {
			b.total, b.capped = settled+left.Pending, left.Capped
		}
		b.counted = time.Now()
	}
	total := max(b.total, settled)
	label := fmt.Sprintf("%d of %d", settled, total)
	if b.capped {
		label += " or more"
	}
	if s.Retried+s.Dead > 0 {
		label += fmt.Sprintf(", %d retried, %d dead", s.Retried, s.Dead)
	}
	b.label.Store(label)
	b.SetTotal(total, false)
	b.SetCurrent(settled)
}
