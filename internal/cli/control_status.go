package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/internal/printable"
)

// statusItems is how many running items `status` names; the JSON has more.
const statusItems = 10

// describeStatus lays a status out for people: a headline, tables, then whatever needs attention.
func describeStatus(s admin.Status) string {
	var b strings.Builder
	b.WriteString(statusHeadline(s) + "\n")
	for _, rows := range [][][]any{serviceRows(s), taskRows(s), poolRows(s), runningRows(s)} {
		if len(rows) == 1 {
			continue
		}
		b.WriteByte('\n')
		table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
		for _, row := range rows {
			cells := make([]string, len(row))
			for i, cell := range row {
				cells[i] = printable.Line(fmt.Sprint(cell))
			}
			fmt.Fprintln(table, strings.Join(cells, "\t"))
		}
		_ = table.Flush() // a Builder cannot fail
	}
	for i, note := range statusNotes(s) {
		if i == 0 {
			b.WriteByte('\n')
		}
		b.WriteString(printable.Line(note) + "\n")
	}
	return b.String()
}

func statusHeadline(s admin.Status) string {
	if s.Stop == nil {
		state := "Starting"
		if s.Ready {
			state = "Running"
		}
		return fmt.Sprintf("%s for %v.", state, time.Duration(s.Uptime).Round(time.Second))
	}
	var holders []string
	for _, phase := range s.Phases {
		for _, service := range phase.Services {
			if service.State == lastcall.StateStopping {
				holders = append(holders, service.Name)
			}
		}
	}
	line := fmt.Sprintf("Stopping for %v of %v (%s)", s.Stop.Elapsed, s.Budget, s.Stop.Reason)
	if s.State == lastcall.StateLameDuck {
		line += fmt.Sprintf(": in the lame duck of %v", s.LameDuck)
	} else if len(holders) > 0 {
		line += ": waiting for " + strings.Join(holders, ", ")
	}
	return printable.Line(line) + "."
}

func serviceRows(s admin.Status) [][]any {
	rows := [][]any{{"PHASE", "SERVICE", "STATE", "IN FLIGHT", "FINISHED"}}
	for i, phase := range s.Phases {
		for _, service := range phase.Services {
			rows = append(rows, []any{i + 1, service.Name, service.State, service.InFlight, service.Finished})
		}
	}
	return rows
}

func taskRows(s admin.Status) [][]any {
	rows := [][]any{{"TASK", "PAUSED", "DONE", "RETRIED", "PENDING", "OLDEST", "WAITING", "DEAD"}}
	for _, t := range s.Tasks {
		var pending, oldest, waiting, dead any = "-", "-", "-", "-"
		if b := t.Backlog; b != nil {
			pending, waiting, dead = b.Pending, b.Waiting, b.Dead
			if b.Capped {
				pending = strconv.FormatInt(b.Pending, 10) + "+"
			}
			if !b.Oldest.IsZero() {
				oldest = max(s.Time.Sub(b.Oldest), 0).Round(time.Second)
			}
		}
		paused := "no"
		if t.Paused {
			paused = "yes"
		}
		rows = append(rows, []any{t.Name, paused, t.Done, t.Retried, pending, oldest, waiting, dead})
	}
	return rows
}

func poolRows(s admin.Status) [][]any {
	rows := [][]any{{"POOL", "IN FLIGHT", "QUEUED", "DONE", "FAILED", "REJECTED"}}
	for _, p := range s.Pools {
		rows = append(rows, []any{
			p.Name, fmt.Sprintf("%d of %d", p.InFlight, p.Workers), fmt.Sprintf("%d of %d", p.Queued, p.QueueCapacity), p.Done, p.Failed, p.Rejected,
		})
	}
	return rows
}

func runningRows(s admin.Status) [][]any {
	type running struct {
		service string
		lastcall.Item
	}
	var items []running
	for _, phase := range s.Phases {
		for _, service := range phase.Services {
			for _, item := range service.Items {
				items = append(items, running{service.Name, item})
			}
		}
	}
	slices.SortStableFunc(items, func(a, b running) int { return cmp.Compare(b.Age, a.Age) })
	rows := [][]any{{"RUNNING FOR", "SERVICE", "ITEM"}}
	for _, item := range items[:min(len(items), statusItems)] {
		rows = append(rows, []any{item.Age, item.service, item.ID})
	}
	return rows
}

func statusNotes(s admin.Status) (notes []string) {
	note := func(when bool, name, format string, args ...any) {
		if when {
			notes = append(notes, name+": "+fmt.Sprintf(format, args...))
		}
	}
	for _, phase := range s.Phases {
		for _, service := range phase.Services {
			note(service.Error != "", service.Name, "%s", service.Error)
		}
	}
	for _, t := range s.Tasks {
		note(t.Outage != "", t.Name, "the source cannot be reached: %s", t.Outage)
		note(t.Outage == "" && t.BacklogError != "", t.Name, "the backlog could not be counted: %s", t.BacklogError)
		note(t.Throttled, t.Name, "nearly every attempt fails, so attempts are slowed until one succeeds")
		note(t.Stuck > 0, t.Name, "handlers that were cancelled but are still running: %d", t.Stuck)
		note(t.LastError != "", t.Name, "last error: %s", t.LastError)
		note(t.Backlog != nil && t.Backlog.Dead > 0, t.Name, "`lastcall dead list %s` shows the dead rows", t.Name)
	}
	return notes
}
