package main

import (
	"fmt"
	"log"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// result is one line of the table.
type result struct {
	work, ours, against, ratio, target string
	met                                bool
}

func (r result) String() string {
	verdict := "met"
	if !r.met {
		verdict = "**missed**"
	}
	return "| " + strings.Join([]string{r.work, r.ours, r.against, r.ratio, r.target, verdict}, " | ") + " |"
}

func (b *bench) record(r result) {
	b.results = append(b.results, r)
	log.Print(r)
}

// recordRates compares two rates, of which ours should be at least want times the other.
func (b *bench) recordRates(work string, ours float64, peer string, theirs, want float64) {
	b.record(result{
		work: work, ours: perSecond(ours), against: peer + " " + perSecond(theirs),
		ratio: fmt.Sprintf("%.2f×", ours/theirs), target: fmt.Sprintf("≥ %g×", want), met: ours >= want*theirs,
	})
}

func (b *bench) recordMemory(work string, bytes uint64) {
	b.record(result{work: work, ours: humanize.IBytes(bytes), target: "< 64 MiB", met: bytes < 64<<20})
}

// draw adds a bar to the panel with that title.
func (b *bench) draw(title, name string, rate float64) {
	i := slices.IndexFunc(b.panels, func(p panel) bool { return p.title == title })
	if i < 0 {
		i, b.panels = len(b.panels), append(b.panels, panel{title: title})
	}
	b.panels[i].bars = append(b.panels[i].bars, bar{name, rate})
}

func (b *bench) table() string {
	var s strings.Builder
	fmt.Fprintf(&s, "`%s`, medians of %d, on %s.\n\n", strings.Join(append([]string{"go run ."}, os.Args[1:]...), " "), b.rounds, hardware())
	s.WriteString("| work | lastcall | against | ratio | target | |\n|---|--:|--:|--:|---|---|\n")
	for _, r := range b.results {
		fmt.Fprintln(&s, r)
	}
	return s.String()
}

func hardware() string {
	cpu := runtime.GOARCH
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if _, rest, ok := strings.Cut(string(info), "model name\t: "); ok {
			cpu, _, _ = strings.Cut(rest, "\n")
		}
	}
	return fmt.Sprintf("%d cores (%s), %s, %s", runtime.NumCPU(), cpu, runtime.GOOS, runtime.Version())
}

func perSecond(rate float64) string { return count(int(rate)) + "/s" }

func count(n int) string { return humanize.Comma(int64(n)) }

// medians takes the measurements in turn, so that a slow spell of the machine falls on all alike.
func medians(rounds int, measurements ...func() (float64, error)) ([]float64, error) {
	samples := make([][]float64, len(measurements))
	for range rounds {
		for i, measure := range measurements {
			value, err := measure()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], value)
		}
	}
	log.Printf("  samples: %.0f", samples)
	middles := make([]float64, len(samples))
	for i, values := range samples {
		middles[i] = median(values)
	}
	return middles, nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// quantile returns the smallest value that at least q of them do not exceed.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[int(math.Ceil(q*float64(len(sorted))))-1]
}
