package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/printable"
	"github.com/lastcall/lastcall/task"
)

type deadFlags struct {
	sourceFlags
	filter task.Filter
	limit  int
	all    bool
}

func deadCommand() *cobra.Command {
	var f deadFlags
	list := &cobra.Command{
		Use:     "list TASK [KEY...]",
		Short:   "Show dead rows with their last error, latest first",
		Example: "  lastcall dead list push\n  lastcall dead list push 42 --json\n  lastcall dead list push --error timeout --since 1h",
		RunE:    f.list,
	}
	list.Flags().IntVar(&f.limit, "limit", 100, "show at most this many")
	retry := &cobra.Command{
		Use:     "retry TASK [KEY...]",
		Short:   "Give dead rows fresh attempts: those named, those that match, or all",
		Example: "  lastcall dead retry push\n  lastcall dead retry push 42 43\n  lastcall dead retry push --error timeout --since 1h",
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.mend(cmd, args, "retried", (*task.Task).RetryDeadWhere)
		},
	}
	skip := &cobra.Command{
		Use:     "skip TASK [KEY...]",
		Short:   "Mark dead rows as done without delivering them",
		Example: "  lastcall dead skip push 42\n  lastcall dead skip push --error 'status 410'\n  lastcall dead skip push --all",
		RunE:    f.skip,
	}
	skip.Flags().BoolVar(&f.all, "all", false, "skip every dead row of the task")

	dead := &cobra.Command{
		Use:   "dead",
		Short: "List, retry or skip rows that will not be tried again",
		Long: `List, retry or skip rows whose attempts are spent, or that were refused for good.

These need only the task's database or stream, and work whether or not lastcall is running.`,
		Example: "  lastcall dead list push\n  lastcall dead retry push",
	}
	for _, cmd := range []*cobra.Command{list, retry, skip} {
		cmd.Args = cobra.MinimumNArgs(1)
		f.addTo(cmd)
		addFilterFlags(cmd, &f.filter)
		dead.AddCommand(cmd)
	}
	return dead
}

func (f *deadFlags) list(cmd *cobra.Command, args []string) error {
	if f.limit < 1 || f.limit >= math.MaxInt32 {
		return usageError(cmd, "--limit must be from 1 to %d", math.MaxInt32-1)
	}
	filtered, err := checkFilterFlags(cmd, f.filter)
	if err != nil {
		return err
	}
	name, filter := args[0], f.filter
	filter.Keys = distinct(args[1:])
	schedule := tellSchedule(cmd, f.sourceFlags, name)
	items, err := ask(cmd, f.sourceFlags, name, func(t *task.Task) ([]task.DeadItem, error) {
		if !filtered && len(filter.Keys) == 0 {
			return t.Dead(cmd.Context(), f.limit+1)
		}
		return findDead(cmd.Context(), t, filter, max(f.limit+1, len(filter.Keys)))
	})
	if err != nil {
		return err
	}
	missing, more := notDead(name, len(filter.Keys), len(items), filtered), len(items) > f.limit
	items = append([]task.DeadItem{}, items[:min(len(items), f.limit)]...)
	if f.asJSON {
		return errors.Join(missing, writeJSON(cmd.OutOrStdout(), struct {
			Task     string               `json:"task"`
			Items    []task.DeadItem      `json:"items"`
			More     bool                 `json:"more"`
			Schedule *task.ScheduleStatus `json:"schedule,omitempty"`
		}{name, items, more, schedule}))
	}
	if len(items) == 0 && missing != nil {
		return missing
	}
	if len(items) == 0 && filtered {
		return printNone(cmd.OutOrStdout(), name)
	}
	return errors.Join(missing, printDead(cmd.OutOrStdout(), name, items, more))
}

// findDead returns up to limit of the dead items that pass a filter.
func findDead(ctx context.Context, t *task.Task, filter task.Filter, limit int) (items []task.DeadItem, err error) {
	filter.State = task.StateDead
	for page := (task.Page{More: true}); page.More && len(items) < limit && err == nil; {
		page, err = t.Find(ctx, task.Query{Filter: filter, Limit: min(limit-len(items), maxPage), After: page.Next})
		for _, item := range page.Items {
			items = append(items, task.DeadItem{Key: item.Key, ID: item.ID, Attempts: item.Attempts, Error: item.Error, Died: item.Died})
		}
	}
	return items, err
}

func printDead(w io.Writer, name string, items []task.DeadItem, more bool) error {
	if len(items) == 0 {
		_, err := fmt.Fprintf(w, "%s has no dead rows.\n", name)
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KEY\tATTEMPTS\tDIED\tERROR")
	for _, item := range items {
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", printable.Line(item.Key), item.Attempts, localTime(item.Died), printable.Line(item.Error))
	}
	if more {
		fmt.Fprintln(table, "There are more; raise --limit to see them.")
	}
	return table.Flush()
}

func (f *deadFlags) skip(cmd *cobra.Command, args []string) error {
	filtered, err := checkFilterFlags(cmd, f.filter)
	switch named := len(args) > 1; {
	case err != nil:
		return err
	case f.all && named, !f.all && !named && !filtered:
		return usageError(cmd, "skipping cannot be undone, so give either the rows' keys or --all, or choose rows with --error or --since")
	case named || filtered:
		return f.mend(cmd, args, "skipped", (*task.Task).SkipDeadWhere)
	}
	return f.mend(cmd, args, "skipped", func(t *task.Task, ctx context.Context, _ task.Filter) (int, error) { return t.SkipAllDead(ctx) })
}

func (f *deadFlags) mend(cmd *cobra.Command, args []string, did string, do func(*task.Task, context.Context, task.Filter) (int, error)) error {
	filtered, err := checkFilterFlags(cmd, f.filter)
	if err != nil {
		return err
	}
	name, filter := args[0], f.filter
	filter.Keys = distinct(args[1:])
	n, err := ask(cmd, f.sourceFlags, name, func(t *task.Task) (int, error) {
		n, err := do(t, cmd.Context(), filter)
		if err != nil {
			err = fmt.Errorf("%w (%s %d before that)", err, did, n)
		}
		return n, err
	})
	if err != nil {
		return err
	}
	if f.asJSON {
		err = writeJSON(cmd.OutOrStdout(), map[string]any{"task": name, did: n})
	} else {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: %s %d\n", name, did, n)
	}
	return errors.Join(err, notDead(name, len(filter.Keys), n, filtered))
}

func distinct(keys []string) []string { return slices.Compact(slices.Sorted(slices.Values(keys))) }

func notDead(name string, asked, found int, filtered bool) error {
	if found >= asked {
		return nil
	}
	which := fmt.Sprintf("%d of the %d keys", asked-found, asked)
	if asked == 1 {
		which = "that key"
	}
	if filtered {
		return fmt.Errorf("no dead row that passes the filter has %s", which)
	}
	return fmt.Errorf("no dead row has %s; write keys as `lastcall dead list %s` shows them", which, name)
}
