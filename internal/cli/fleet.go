package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/assemble"
	"github.com/lastcall/lastcall/internal/printable"
	"github.com/lastcall/lastcall/task"
)

func (f *controlFlags) fleetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "fleet",
		Short: "List the processes at work on a config's tasks",
		Long: `List the processes at work on a config's tasks, on every machine.

It needs only the database; with --url it asks an instance instead. Each process
reports every 10s, and one that was killed drops out within a minute.`,
		Example: "  lastcall fleet\n  lastcall fleet -c /etc/lastcall/shop.yaml --json",
		Args:    cobra.NoArgs,
		RunE:    f.listFleet,
	}
}

func (f *controlFlags) listFleet(cmd *cobra.Command, _ []string) (err error) {
	var fleet task.Fleet
	if cmd.Flags().Changed("url") {
		err = f.ask(cmd, func(ctx context.Context, in instance) (err error) {
			fleet, err = in.Fleet(ctx)
			return err
		})
	} else {
		err = f.askDatabase(cmd, func(ctx context.Context) (err error) {
			fleet, err = assemble.ListFleet(ctx, f.path)
			return err
		})
	}
	switch {
	case err != nil:
		return err
	case f.asJSON:
		err = writeJSON(cmd.OutOrStdout(), fleet)
	default:
		_, err = io.WriteString(cmd.OutOrStdout(), describeFleet(fleet))
	}
	return errors.Join(err, unlisted(fleet))
}

// unlisted says why tasks are missing from a list, each reason once.
func unlisted(fleet task.Fleet) error {
	var errs []error
	told := map[string]bool{"": true}
	for _, t := range fleet.Tasks {
		if !told[t.Error] {
			told[t.Error] = true
			errs = append(errs, fmt.Errorf("%s: %s", t.Name, t.Error))
		}
	}
	return errors.Join(errs...)
}

func describeFleet(fleet task.Fleet) string {
	var b strings.Builder
	ago := func(then time.Time) time.Duration { return max(fleet.Time.Sub(then), 0).Round(time.Second) }
	for _, t := range fleet.Tasks {
		if t.Pause != nil {
			fmt.Fprintf(&b, "%s\n\n", printable.Line(t.Name+" is "+describePause(*t.Pause, ago(t.Pause.Since))))
		}
	}
	if len(fleet.Processes) == 0 {
		if unlisted(fleet) == nil {
			b.WriteString("No process is at work.\n")
		}
		return b.String()
	}
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tPID\tVERSION\tSTARTED\tLAST SEEN\tTASK\tRATE\tSTATE")
	for _, p := range fleet.Processes {
		process := fmt.Sprintf("%s\t%d\t%s\t%v ago\t%v ago", printable.Line(p.Host), p.PID, printable.Line(p.Version), ago(p.Started), ago(p.LastSeen))
		for _, t := range p.Tasks {
			state := "running"
			if s := t.Stall; s != nil {
				state = fmt.Sprintf("stalled (%s) for %v: %s", s.Cause, ago(s.Since), s.Detail)
			} else if t.Paused {
				state = "paused"
			}
			fmt.Fprintf(table, "%s\t%s\t%.1f/s\t%s\n", process, printable.Line(t.Name), t.Rate, printable.Line(state))
			process = "\t\t\t\t"
		}
	}
	_ = table.Flush() // a Builder cannot fail
	return b.String()
}

func describePause(pause task.FleetPause, age time.Duration) string {
	text := fmt.Sprintf("paused across the fleet for %v, by %s", age, pause.By)
	if pause.Reason != "" {
		text += ": " + pause.Reason
	}
	return text
}

// setFleetPaused works through the database, unless --url names an instance to do it.
func (f *controlFlags) setFleetPaused(cmd *cobra.Command, name string, paused bool) (err error) {
	var fleet task.Fleet
	if cmd.Flags().Changed("url") {
		err = f.ask(cmd, func(ctx context.Context, in instance) (err error) {
			if paused {
				err = in.PauseFleet(ctx, name, f.reason)
			} else {
				err = in.ResumeFleet(ctx, name)
			}
			if err == nil {
				fleet, _ = in.Fleet(ctx) // it only adds to the answer, and its route may be switched off
			}
			return err
		})
	} else {
		err = f.askDatabase(cmd, func(ctx context.Context) error {
			t, closeTask, err := assemble.OpenTask(ctx, f.path, name)
			if err != nil {
				return err
			}
			defer func() { _ = closeTask() }() // what was changed is already committed
			if paused {
				err = t.PauseFleet(ctx, f.reason)
			} else {
				err = t.ResumeFleet(ctx)
			}
			if err == nil {
				fleet = task.ListFleet(ctx, t)
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	return f.tellFleetPaused(cmd, name, paused, fleet)
}

func (f *controlFlags) tellFleetPaused(cmd *cobra.Command, name string, paused bool, fleet task.Fleet) error {
	i := slices.IndexFunc(fleet.Tasks, func(t task.FleetTask) bool { return t.Name == name && t.Error == "" })
	if f.asJSON {
		answer := pauseAnswer{Task: name, Paused: paused}
		if i >= 0 {
			answer.FleetPause = fleet.Tasks[i].Pause
		}
		return writeJSON(cmd.OutOrStdout(), answer)
	}
	said := fmt.Sprintf("Resumed %s across the fleet.\n", printable.Line(name))
	if paused {
		said = fmt.Sprintf("Paused %s across the fleet, until `lastcall resume %[1]s --fleet`. Work in hand will finish.\n", printable.Line(name))
	}
	if paused && i >= 0 {
		said += fmt.Sprintf("Processes that it binds now: %d. It cannot bind one that `lastcall fleet` does not list.\n", countAtWork(fleet, name))
	}
	_, err := io.WriteString(cmd.OutOrStdout(), said)
	return err
}

func countAtWork(fleet task.Fleet, name string) (n int) {
	for _, p := range fleet.Processes {
		if slices.ContainsFunc(p.Tasks, func(t task.FleetProcessTask) bool { return t.Name == name }) {
			n++
		}
	}
	return n
}
