package drill

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

const dateLayout = "2006-01-02 at 15:04 MST"

// String is the round as a line of progress.
func (r Round) String() string {
	return fmt.Sprintf("%-10s round %-3d %6d answered %4d dropped   %s after %v", r.Mode, r.Number, r.Answered, r.Dropped, r.ending(), r.ExitAfter)
}

func (r Round) ending() string {
	switch {
	case r.Killed:
		return "killed"
	case r.ExitSignal != "":
		return "ended by " + r.ExitSignal
	default:
		return fmt.Sprintf("exit code %d", r.ExitCode)
	}
}

// Setup says what was drilled, and how.
func (r *Result) Setup() string {
	return fmt.Sprintf("%s %s over %s from %s with a gap of %v; %s stopped by %s.",
		r.Method, r.URL, r.Protocol, count(r.Clients, "client"), r.Gap, r.Program, r.Stop)
}

// Exits sums up how the server ended.
func (r *Result) Exits() string {
	var endings []string
	fastest, slowest, left := r.Rounds[0].ExitAfter, r.Rounds[0].ExitAfter, 0
	for _, round := range r.Rounds {
		fastest, slowest, left = min(fastest, round.ExitAfter), max(slowest, round.ExitAfter), max(left, len(round.Leftovers))
		if !slices.Contains(endings, round.ending()) {
			endings = append(endings, round.ending())
		}
	}
	took := fastest.String()
	if took != slowest.String() {
		took += " to " + slowest.String()
	}
	return fmt.Sprintf("Time to exit: %s; %s; processes left over: %d.", took, strings.Join(endings, " or "), left)
}

// advice is the findings for a reader: those with the same cause are joined.
func (r *Result) advice() (joined []Finding) {
	for _, f := range r.Findings {
		if i := slices.IndexFunc(joined, func(g Finding) bool { return g.Cause == f.Cause }); i >= 0 {
			joined[i].What += " " + f.What
		} else {
			joined = append(joined, f)
		}
	}
	return joined
}

// String is the verdict for a terminal.
func (r *Result) String() string {
	var b strings.Builder
	word := "FAIL"
	if r.Passed {
		word = "PASS"
	}
	fmt.Fprintf(&b, "%s  %s\nDrilled on %s.\n%s\n%s\n\n", word, r.Verdict, r.Began.Format(dateLayout), r.Setup(), r.Exits())

	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "clients\tstops with drops\tdropped\tanswered\trefused\tseen closed")
	for _, m := range r.Modes {
		fmt.Fprintf(table, "%s\t%d of %d\t%d\t%d\t%d\t%d\n", m.Mode, m.RoundsWithDrops, m.Rounds, m.Dropped, m.Answered, m.Refused, m.Closed)
	}
	_ = table.Flush() // a Builder cannot fail
	b.WriteByte('\n')
	for _, t := range r.terms() {
		fmt.Fprintf(&b, "%-12s %s\n", t.Word, t.Meaning)
	}
	for _, f := range r.advice() {
		fmt.Fprintf(&b, "\n%s\n  Likely cause: %s\n  Cure: %s\n", f.What, f.Cause, f.Cure)
	}
	if r.Example != "" {
		fmt.Fprintf(&b, "\n%s\n\n%s", exampleLead, r.Example)
	}
	return b.String()
}
