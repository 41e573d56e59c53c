package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/assemble"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/task"
)

// sourceFlags are those of every command that needs only a task's database or stream.
type sourceFlags struct {
	path   string
	asJSON bool
}

func (f *sourceFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.path, "config", "c", config.DefaultPath, "the config `FILE`")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print JSON")
}

// ask opens a task's source for one question.
func ask[R any](cmd *cobra.Command, f sourceFlags, name string, question func(*task.Task) (R, error)) (answer R, err error) {
	t, closeTask, err := assemble.OpenTask(cmd.Context(), f.path, name)
	if err != nil {
		return answer, err
	}
	defer func() { _ = closeTask() }() // what was changed is already committed
	switch answer, err = question(t); {
	case errors.Is(err, task.ErrBadQuery):
		err = usageError(cmd, "%v", err)
	case err != nil:
		err = fmt.Errorf("%s: %w", name, err)
	}
	return answer, err
}

func addFilterFlags(cmd *cobra.Command, f *task.Filter) {
	cmd.Flags().StringVar(&f.Error, "error", "", "only rows whose last error holds this `TEXT`")
	cmd.Flags().BoolVar(&f.Exact, "exact", false, "the text of --error is the whole error")
	cmd.Flags().DurationVar(&f.Since, "since", 0, "only rows that died within this time, such as 1h")
}

// checkFilterFlags reports whether any was given. It refuses an empty one, as from a script's unset variable, which would choose every row.
func checkFilterFlags(cmd *cobra.Command, f task.Filter) (given bool, err error) {
	byError, byTime := cmd.Flags().Changed("error"), cmd.Flags().Changed("since")
	switch {
	case byError && f.Error == "" && !f.Exact:
		return false, usageError(cmd, "--error is empty, which would choose every row")
	case f.Exact && !byError:
		return false, usageError(cmd, "--exact needs --error")
	case byTime && f.Since <= 0:
		return false, usageError(cmd, "--since must be a time above zero, such as 1h")
	}
	return byError || byTime, nil
}
