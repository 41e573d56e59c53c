package lastcall

import (
	"fmt"
	"log/slog"
	"strings"
	"text/tabwriter"

	"github.com/lastcall/lastcall/internal/logqueue"
	"github.com/lastcall/lastcall/internal/printable"
	"github.com/lastcall/lastcall/internal/scope"
)

// summaryItems is how many items per service a summary names; the JSON has them all.
const summaryItems = 10

// String returns the report as a short table for people.
func (r Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Stopped in %v of %v (%s): %s.\n", r.Took, r.Budget, printable.Quoted(r.Reason), r.outcome())
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SERVICE\tENDED\tTOOK\tFINISHED\tHANDED BACK\tLOST")
	for s := range r.services() {
		fmt.Fprintf(table, "%s\t%s\t%v\t%d\t%d\t%d\n", printable.Quoted(s.Name), s.ending(), s.Took, s.Finished, s.HandedBack, s.Lost)
	}
	_ = table.Flush() // a Builder cannot fail
	for s := range r.services() {
		for _, note := range s.Notes {
			fmt.Fprintf(&b, "%s: %s\n", printable.Quoted(s.Name), printable.Quoted(note))
		}
		for _, item := range s.Items[:min(len(s.Items), summaryItems)] {
			fmt.Fprintf(&b, "%s: %s %s after %v", printable.Quoted(s.Name), printable.Quoted(item.ID), item.State, item.Age)
			if at := scope.Whereabouts(item.Stack); at != "" {
				fmt.Fprintf(&b, ", in %s", printable.Quoted(at))
			}
			b.WriteByte('\n')
		}
		if more := len(s.Items) - summaryItems; more > 0 {
			fmt.Fprintf(&b, "%s: and %d more\n", printable.Quoted(s.Name), more)
		}
	}
	for _, err := range r.Errors {
		fmt.Fprintf(&b, "error: %s\n", printable.Quoted(err))
	}
	return b.String()
}

// log writes a line for each service that has something to tell, then one for the stop.
func (r Report) log(log *logqueue.Queue) {
	for s := range r.services() {
		s.log(log)
	}
	level := slog.LevelInfo
	if r.ExitCode != 0 {
		level = slog.LevelError
	}
	log.Post(level, "stopped: "+r.outcome(), "reason", r.Reason, "took", r.Took.String(),
		"finished", r.Finished, "handed_back", r.HandedBack, "lost", r.Lost, "exit_code", r.ExitCode)
}

// log writes how the service ended, if it has something to tell.
func (s ServiceReport) log(log *logqueue.Queue) {
	troubled := s.Lost > 0 || s.State == StateAbandoned
	if !troubled && s.State != StateCancelled && s.Total == (Counts{}) && s.Took < Duration(firstNotice/10) {
		return
	}
	level, attrs := slog.LevelInfo, []any{"service", s.Name, "took", s.Took.String()}
	attrs = append(attrs, "finished", s.Finished, "handed_back", s.HandedBack, "lost", s.Lost, "total_finished", s.Total.Finished)
	if troubled {
		level = slog.LevelWarn
	}
	if s.State == StateAbandoned {
		attrs = append(attrs, "stack", s.Stack)
	}
	log.Post(level, "service "+s.ending(), attrs...)
	for _, item := range s.Items[:min(len(s.Items), summaryItems)] {
		attrs := []any{"service", s.Name, "item", item.ID, "age", item.Age.String()}
		if item.State == StateAbandoned && item.Stack != "" {
			attrs = append(attrs, "stack", item.Stack)
		} else if at := scope.Whereabouts(item.Stack); at != "" {
			attrs = append(attrs, "in", at)
		}
		log.Post(slog.LevelWarn, "item "+string(item.State), attrs...)
	}
}

func (r Report) outcome() string {
	switch r.ExitCode {
	case 0:
		return "nothing lost"
	case 2:
		return "bad configuration"
	case 3:
		return "work was cut off"
	}
	return "failed"
}

func (r Report) services() func(func(ServiceReport) bool) {
	return func(yield func(ServiceReport) bool) {
		for _, phase := range r.Phases {
			for _, s := range phase.Services {
				if !yield(s) {
					return
				}
			}
		}
	}
}

func (s ServiceReport) ending() string {
	if s.State == StateNew {
		return "never started"
	}
	return string(s.State)
}
