package scope

import (
	"context"
	"fmt"
	"regexp"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync/atomic"
)

const (
	serviceLabel = "lastcall.service"
	laneLabel    = "lastcall.lane"
)

var lastLabel atomic.Uint64

// LabelService returns a context whose pprof labels mark a service's goroutines, and the mark.
func LabelService(ctx context.Context, name string) (context.Context, string) {
	id := strconv.FormatUint(lastLabel.Add(1), 10)
	return pprof.WithLabels(ctx, pprof.Labels(serviceLabel, id, "lastcall.name", name)), id
}

// Lane returns a context with a fresh pprof label, and the label. A goroutine that does one
// piece of work at a time passes the context to [pprof.SetGoroutineLabels] once, and puts the
// label in each [Open]; the report then shows that goroutine's stack beside the work.
func Lane(ctx context.Context) (context.Context, string) {
	id := strconv.FormatUint(lastLabel.Add(1), 10)
	return pprof.WithLabels(ctx, pprof.Labels(laneLabel, id)), id
}

// LaneOf returns the label that Lane gave ctx, or "".
func LaneOf(ctx context.Context) string {
	lane, _ := pprof.Label(ctx, laneLabel)
	return lane
}

// Stacks holds the stacks of labelled goroutines at one moment.
type Stacks struct {
	byService, byLane map[string][]string
}

var labelPattern = regexp.MustCompile(`[{ ]"lastcall\.(service|lane)":"(\d+)"`)

// CaptureStacks reads the goroutine profile.
func CaptureStacks() Stacks {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder cannot fail
	s := Stacks{byService: map[string][]string{}, byLane: map[string][]string{}}
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		_, rest, labelled := strings.Cut(record, "# labels: ")
		if !labelled {
			continue
		}
		labels, frames, _ := strings.Cut(rest, "\n")
		stack := formatFrames(frames)
		for _, m := range labelPattern.FindAllStringSubmatch(labels, -1) {
			index := s.byService
			if m[1] == "lane" {
				index = s.byLane
			}
			index[m[2]] = append(index[m[2]], stack)
		}
	}
	return s
}

// formatFrames turns the profile's "# address function+offset file:line" rows into the layout of a panic.
func formatFrames(frames string) string {
	var b strings.Builder
	for line := range strings.Lines(frames) {
		fields := strings.FieldsFunc(line, func(r rune) bool { return r == '\t' || r == '\n' })
		if len(fields) == 4 {
			function, _, _ := strings.Cut(fields[2], "+0x")
			fmt.Fprintf(&b, "%s\n\t%s\n", function, fields[3])
		}
	}
	return b.String()
}

// Service returns the stacks of a service's goroutines.
func (s Stacks) Service(label string) string { return joinDistinct(s.byService[label]) }

// Lane returns the stacks of a lane's goroutine and of those it started.
func (s Stacks) Lane(label string) string { return joinDistinct(s.byLane[label]) }

func joinDistinct(stacks []string) string {
	const limit = 20
	seen := map[string]bool{}
	var distinct []string
	for _, stack := range stacks {
		if !seen[stack] && len(distinct) < limit {
			seen[stack] = true
			distinct = append(distinct, stack)
		}
	}
	return strings.Join(distinct, "\n")
}
