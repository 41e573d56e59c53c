package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/printable"
	"github.com/lastcall/lastcall/task"
)

func showCommand() *cobra.Command {
	var f sourceFlags
	cmd := &cobra.Command{
		Use:   "show TASK KEY",
		Short: "Say where one row stands, why, and what happened to it",
		Long: `Say where one row stands and why. If the task has the key history, list every attempt.

This needs only the task's database, and works whether or not lastcall is running.
Join the values of a key of several columns with commas.`,
		Example: "  lastcall show push 117\n  lastcall show push acme,117 --json",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			schedule := tellSchedule(cmd, f, args[0])
			story, err := ask(cmd, f, args[0], func(t *task.Task) (task.Story, error) { return t.Story(cmd.Context(), args[1]) })
			switch {
			case err != nil:
				return err
			case f.asJSON:
				return writeJSON(cmd.OutOrStdout(), struct {
					Task string `json:"task"`
					task.Story
					Schedule *task.ScheduleStatus `json:"schedule,omitempty"`
				}{args[0], story, schedule})
			}
			return printStory(cmd.OutOrStdout(), args[0], story)
		},
	}
	f.addTo(cmd)
	return cmd
}

func printStory(w io.Writer, name string, story task.Story) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s %s: %s\n%s\n", name, printable.Quoted(story.Key), story.State, printable.Line(story.Reason))
	fact := func(label string, known bool, value string) {
		if known {
			fmt.Fprintf(table, "  %s\t%s\n", label, printable.Line(value))
		}
	}
	fact("delivery id", story.ID != "", story.ID)
	fact("failed attempts", story.Attempts > 0, strconv.Itoa(story.Attempts))
	fact("next attempt", !story.NextAttempt.IsZero(), localTime(story.NextAttempt))
	fact("died", !story.Died.IsZero(), localTime(story.Died))
	fact("last error", story.Error != "", story.Error)
	switch {
	case len(story.History) > 0:
		printHistory(table, story.History)
	case story.HistoryKept:
		fmt.Fprintln(table, "\nThe history has no attempt at it. It lacks those made before it was switched on, and those that have aged out.")
	default:
		fmt.Fprintln(table, "\nThe task keeps no history. For a task on a table, history: 168h keeps every attempt for a week.")
	}
	return table.Flush()
}

func printHistory(table io.Writer, history []task.HistoryEntry) {
	fmt.Fprintln(table, "\nTIME\tATTEMPT\tOUTCOME\tTOOK\tHOST\tSTATUS\tID\tERROR OR REPLY")
	number := func(n int) string {
		if n == 0 {
			return "-"
		}
		return strconv.Itoa(n)
	}
	for _, e := range history {
		took := "-"
		if e.DurationMS > 0 {
			took = time.Duration(e.DurationMS * float64(time.Millisecond)).Round(100 * time.Microsecond).String()
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", localTime(e.At), number(e.Attempt), printable.Line(e.Outcome), took,
			printable.Line(e.Host), number(e.Status), printable.Line(e.ID), printable.Line(cmp.Or(e.Error, e.Reply)))
	}
}
