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
	"github.com/lastcall/lastcall/task"
)

// statusItems is how many running items, or partitions of a task, `status` names; the JSON has more.
const statusItems = 10

// tellingAge is the least age of a backlog that is shown. The age is a lower bound,
// and a small one may mean only that the row came to the front a moment ago.
const tellingAge = 10 * time.Second

// describeStatus lays a status out for people: stalls, a headline, tables, then whatever else needs attention.
func describeStatus(s admin.Status) string {
	var b strings.Builder
	for _, line := range stallLines(s) {
		b.WriteString(printable.Line(line) + "\n")
	}
	if b.Len() > 0 {
		b.WriteByte('\n')
	}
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

func stallLines(s admin.Status) (lines []string) {
	for _, t := range s.Tasks {
		if t.Stall != nil {
			lines = append(lines, fmt.Sprintf("%s is stalled (%s) for %v: %s", t.Name, t.Stall.Cause, age(s, t.Stall.Since), t.Stall.Detail))
		}
		if pause := t.FleetPause; pause != nil {
			lines = append(lines, t.Name+" is "+describePause(*pause, age(s, pause.Since)))
		}
	}
	return lines
}

// age measures by the instance's clock, which may differ from this machine's.
func age(s admin.Status, since time.Time) time.Duration {
	return max(s.Time.Sub(since), 0).Round(time.Second)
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
			// The row is known to have waited until it was counted, and may be done by now.
			if waited := cmp.Or(t.BacklogAt, s.Time).Sub(b.Oldest).Round(time.Second); !b.Oldest.IsZero() && waited >= tellingAge {
				oldest = waited.String() + "+"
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
	for fault := range strings.Lines(s.ReloadError) {
		note(true, "the last reload failed", "%s", strings.TrimSpace(fault))
	}
	for _, phase := range s.Phases {
		for _, service := range phase.Services {
			note(service.Error != "", service.Name, "%s", service.Error)
		}
	}
	for _, t := range s.Tasks {
		note(t.Outage != "", t.Name, "%s: %s", outageWords(t.Stall), t.Outage)
		note(t.Outage == "" && t.BacklogError != "", t.Name, "the backlog could not be counted: %s", t.BacklogError)
		note(t.Throttled, t.Name, "nearly every attempt fails, so attempts are slowed until one succeeds")
		note(t.Stuck > 0, t.Name, "handlers that were cancelled but are still running: %d", t.Stuck)
		if p := t.Partitions; p != nil {
			shown := p.Outages[:min(len(p.Outages), statusItems)]
			for _, o := range shown {
				note(true, t.Name, "partition %q is down for %v: %s", o.Partition, age(s, o.Since), o.Error)
			}
			note(p.Down > len(shown), t.Name, "more partitions that are down: %d", p.Down-len(shown))
		}
		if t.Backlog != nil && t.Backlog.Schedule != nil {
			note(true, t.Name, "%s", describeSchedule(*t.Backlog.Schedule))
		}
		note(t.LastError != "", t.Name, "last error: %s%s", t.LastError, lastErrorOrigin(s, t))
		note(t.Backlog != nil && t.Backlog.Dead > 0, t.Name, "`lastcall dead list %s` shows the dead rows", t.Name)
	}
	note(s.LogDropped > 0, "log", "lines dropped because it was blocked or too slow: %d", s.LogDropped)
	return notes
}

// outageWords says no more of a source's failure than its stall, if there is one yet, has established.
func outageWords(stall *task.Stall) string {
	if stall != nil && stall.Cause == task.StallSchema {
		return "the config no longer fits the table"
	}
	return "calls to the source fail"
}

// lastErrorOrigin is empty for an instance of an older release, which does not tell.
func lastErrorOrigin(s admin.Status, t admin.TaskStatus) string {
	if t.LastErrorAt.IsZero() {
		return ""
	}
	return fmt.Sprintf(" (row %q, %v ago)", t.LastErrorKey, age(s, t.LastErrorAt))
}
