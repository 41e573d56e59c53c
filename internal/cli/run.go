package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/internal/assemble"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/logging"
	"github.com/lastcall/lastcall/internal/progress"
	"github.com/lastcall/lastcall/internal/services"
	"github.com/lastcall/lastcall/internal/version"
	"github.com/lastcall/lastcall/task"
)

// How often a busy task logs its progress.
const (
	progressOnTerminal = 2 * time.Second
	progressInLog      = time.Minute
)

// runCommands are the commands that work from a config's own databases.
func runCommands() []*cobra.Command {
	return []*cobra.Command{runCommand(), checkCommand(), ddlCommand(), initCommand(), deadCommand()}
}

func fileArgument(args []string) string {
	if len(args) > 0 {
		return args[0]
	}
	return config.DefaultPath
}

// A runner is one lastcall run.
type runner struct {
	untilEmpty bool
	reportPath string

	stdout, stderr io.Writer
	app            *lastcall.App // nil until the config has passed
	shown          error         // what the terminal has been told in the report
}

func runCommand() *cobra.Command {
	var r runner
	cmd := &cobra.Command{
		Use:   "run [FILE]",
		Short: "Run a config's programs and tasks until stopped",
		Long: `Run the programs and tasks in FILE (default lastcall.yaml) until stopped.

SIGTERM or Ctrl+C finishes the work that has begun and hands back the rest.
A second signal cancels that work, and a third exits at once.
SIGHUP reads the file again, as lastcall reload does.`,
		Example: `  lastcall run
  lastcall run backfill.yaml --until-empty --report report.json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := fileArgument(args)
			if err := checkReportPath(r.reportPath, path); err != nil {
				return usageError(cmd, "--report: %v", err)
			}
			r.stdout, r.stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
			err := host.Run(func(ctx context.Context, serve func(*lastcall.App) error) error {
				return r.report(r.run(ctx, path, serve))
			})
			if r.shown != nil && err.Error() == r.shown.Error() {
				return alreadyShown{err}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&r.untilEmpty, "until-empty", false, "stop once no task has anything left to do")
	cmd.Flags().StringVar(&r.reportPath, "report", "", "write the stop's report as JSON to this `PATH`, or - for standard output")
	return cmd
}

func (r *runner) run(ctx context.Context, path string, serve func(*lastcall.App) error) error {
	plan, err := assemble.Load(path, assemble.Options{UntilEmpty: r.untilEmpty})
	if err != nil {
		return err
	}
	file, terminal, console := plan.File(), onTerminal(r.stderr), progress.NewConsole(r.stderr)
	log, err := logging.Open(file, console, terminal)
	if err != nil {
		_, others := plan.Check(ctx)
		return errors.Join(err, others)
	}
	defer log.Close()
	log.Info("lastcall", "version", version.Current(), "config", file.Path, "pid", os.Getpid())

	r.app, err = plan.Build(ctx, log.Logger)
	switch {
	case err != nil && ctx.Err() != nil && plan.Sound():
		log.Info("stopped before starting", "reason", context.Cause(ctx))
		if r.untilEmpty {
			return errors.New("interrupted before any task had started")
		}
		return nil
	case err != nil:
		if file.Log.File != "" { // a service has no standard error
			for line := range strings.Lines(err.Error()) {
				log.Error("cannot start", "fault", strings.TrimSpace(line))
			}
		}
		return err
	case len(file.Tasks)+len(file.Programs) == 0:
		log.Warn("the config has no tasks and no programs")
	}

	tasks := func() []*task.Task { return services.Of[*task.Task](r.app) }
	stopWatching := r.watch(func(ctx context.Context) {
		switch {
		case terminal && r.untilEmpty:
			console.Bars(ctx, tasks())
		case terminal:
			progress.Log(ctx, log.Logger, tasks, progressOnTerminal)
		default:
			progress.Log(ctx, log.Logger, tasks, progressInLog)
		}
	})
	err = serve(r.app)
	stopWatching()
	if terminal {
		r.shown = err
		fmt.Fprintf(r.stderr, "\n%s\n", strings.TrimSpace(r.app.Report().String()))
	}
	return err
}

// watch runs show once the app has started. The function it returns ends show,
// and gives up on one that is stuck writing.
func (r *runner) watch(show func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		select {
		case <-r.app.Started():
			show(ctx)
		case <-ctx.Done():
		}
	}()
	return func() {
		cancel()
		select {
		case <-done:
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// checkReportPath finds at the start what would otherwise show at the stop.
func checkReportPath(path, configPath string) error {
	if path == "" || path == "-" {
		return nil
	}
	if dir, err := os.Stat(filepath.Dir(path)); err != nil || !dir.IsDir() {
		return fmt.Errorf("the folder %s does not exist; create it", filepath.Dir(path))
	}
	if existing, err := os.Stat(path); err == nil {
		if source, err := os.Stat(configPath); existing.IsDir() || err == nil && os.SameFile(existing, source) {
			return fmt.Errorf("%s is a folder or the config itself; name a file to write", path)
		}
	}
	return nil
}

// report writes --report for a run that ended with runErr, and returns the command's error.
func (r *runner) report(runErr error) error {
	if r.reportPath == "" {
		return runErr
	}
	report := lastcall.Report{Reason: "did not start", Began: time.Now(), ExitCode: host.ExitCode(runErr), Phases: []lastcall.PhaseReport{}}
	if r.app != nil {
		report = r.app.Report()
	} else if runErr != nil {
		report.Errors = strings.Split(runErr.Error(), "\n")
	}
	var text bytes.Buffer
	err := writeJSON(&text, report)
	if err == nil && r.reportPath == "-" {
		_, err = r.stdout.Write(text.Bytes())
	} else if err == nil {
		err = os.WriteFile(r.reportPath, text.Bytes(), 0o666) //nolint:gosec // the umask decides, as for any output
	}
	if err == nil {
		return runErr
	}
	if errors.Is(runErr, lastcall.ErrCutOff) {
		runErr = errors.New(runErr.Error()) // a failure outranks a cut-off
	}
	return errors.Join(runErr, fmt.Errorf("cannot write the report: %w", err))
}
