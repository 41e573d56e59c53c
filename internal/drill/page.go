package drill

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"
	"time"
)

//go:embed page.html
var pageSource string

var page = template.Must(template.New("page").Parse(pageSource))

// WriteHTML writes one page that loads nothing and runs no script.
func (r *Result) WriteHTML(w io.Writer) error {
	var timelines []timeline
	for _, mode := range r.Modes {
		timelines = append(timelines, newTimeline(mode.worst))
	}
	return page.Execute(w, struct {
		*Result
		Date, ExampleLead string
		Terms             []term
		Advice            []Finding
		Timelines         []timeline
	}{r, r.Began.Format(dateLayout), exampleLead, r.terms(), r.advice(), timelines})
}

// WriteUnfinishedHTML writes the page of a drill that has no result. It leaves out why,
// because that may quote what the server printed.
func WriteUnfinishedHTML(w io.Writer, began time.Time) error {
	return page.ExecuteTemplate(w, "unfinished", began.Format(dateLayout))
}

const (
	plotWidth, plotHeight = 1000.0, 256.0
	// maxDropMarks bounds the drops that are drawn one by one, with a tooltip.
	maxDropMarks = 2000
)

// timeline is one round's attempts around its stop, in SVG units: a row per
// client, a bar per attempt.
type timeline struct {
	Round
	Height, Bar float64
	// Served and Safe are path data for answered attempts and harmless failures.
	Served, Safe string
	Marks        []mark
	Ticks        []tick
	StopX, ExitX float64 // ExitX is negative if the exit lies beyond the plot

	from, to time.Time
}

type mark struct {
	X, Y, Width float64
	Title       string
}

type tick struct {
	X     float64
	Label string
}

func newTimeline(round Round) timeline {
	t := timeline{Round: round}
	t.frame()
	row := plotHeight / float64(len(round.attempts))
	t.Height, t.Bar = plotHeight, min(12, row*0.7)
	var served, safe strings.Builder
	for i, client := range round.attempts {
		y := row * (float64(i) + 0.5)
		t.trace(&served, client, y, func(o outcome) bool { return o == answered })
		t.trace(&safe, client, y, func(o outcome) bool { return o != answered && o != dropped })
		for _, a := range client {
			if a.outcome == dropped && a.end.After(t.from) && len(t.Marks) < maxDropMarks {
				t.Marks = append(t.Marks, mark{
					X: t.x(a.start), Y: y - t.Bar/2, Width: max(6, t.x(a.end)-t.x(a.start)),
					Title: fmt.Sprintf("client %d: dropped (%s), written at %s, failed at %s",
						i+1, a.kind(round.stop), offset(a.start.Sub(round.stop)), offset(a.end.Sub(round.stop))),
				})
			}
		}
	}
	t.Served, t.Safe = served.String(), safe.String()
	return t
}

// frame chooses the span of time to show: the stop, and every request that
// ended after it. The exit is included unless that would squeeze them.
func (t *timeline) frame() {
	after := 20 * time.Millisecond
	for _, client := range t.attempts {
		for _, a := range client {
			if a.outcome == answered || a.outcome == dropped {
				after = max(after, a.end.Sub(t.stop))
			}
		}
	}
	exit := time.Duration(t.ExitAfter)
	if exit < 2*after {
		after = max(after, exit)
	}
	t.from, t.to = t.stop.Add(-after*2/3), t.stop.Add(after*6/5)
	t.StopX, t.ExitX = t.x(t.stop), -1
	if exit <= after {
		t.ExitX = t.x(t.stop.Add(exit))
	}

	step := time.Millisecond
	for i := 0; t.to.Sub(t.from)/step > 10; i++ {
		step = time.Duration(float64(step) * []float64{2, 2.5, 2}[i%3]) // 1, 2, 5, 10, …
	}
	for d := t.from.Sub(t.stop).Truncate(step); t.stop.Add(d).Before(t.to); d += step {
		t.Ticks = append(t.Ticks, tick{t.x(t.stop.Add(d)), offset(d)})
	}
}

// trace draws one client's chosen attempts. Those too close to tell apart are
// joined, which bounds the page's size however many there are.
func (t *timeline) trace(path *strings.Builder, client []attempt, y float64, chosen func(outcome) bool) {
	from, to := -1.0, -1.0
	flush := func() {
		if from >= 0 {
			fmt.Fprintf(path, "M%.1f %.1fH%.1f", from, y, to)
		}
	}
	for _, a := range client {
		if !chosen(a.outcome) || a.end.Before(t.from) || a.start.After(t.to) {
			continue
		}
		start := t.x(a.start)
		if start > to+0.5 {
			flush()
			from = start
		}
		to = max(to, start+2, t.x(a.end))
	}
	flush()
}

func (t *timeline) x(at time.Time) float64 {
	share := float64(at.Sub(t.from)) / float64(t.to.Sub(t.from))
	return math.Round(10*plotWidth*min(1, max(0, share))) / 10
}

// offset writes a time relative to the stop.
func offset(d time.Duration) string {
	if d = d.Round(100 * time.Microsecond); d > 0 {
		return "+" + d.String()
	}
	return d.String()
}
