package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/deploy"
)

const defaultServiceName = "lastcall"

type serviceFlags struct{ file, user string }

func serviceCommands() []*cobra.Command {
	var flags serviceFlags
	service := &cobra.Command{
		Use:   "service",
		Short: "Run a config as a systemd unit, a Windows service or a Kubernetes pod",
		Long: "Run a config as a systemd unit, a Windows service or a Kubernetes pod.\n" +
			"The name comes from the config's service section, and every timeout from stop.budget.",
		Example: "  sudo lastcall service install -c /srv/shop/lastcall.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	service.PersistentFlags().StringVarP(&flags.file, "config", "c", config.DefaultPath, "the config `FILE`")

	show := &cobra.Command{
		Use:       "print systemd|kubernetes",
		Short:     "Print a systemd unit, or a patch for a Kubernetes Deployment",
		Example:   "  lastcall service print systemd --user shop > shop.service",
		ValidArgs: []string{"systemd", "kubernetes"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.print(args[0], cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	install := &cobra.Command{
		Use:     "install",
		Short:   "Register the config with systemd or Windows, without starting it",
		Example: "  sudo lastcall service install -c /srv/shop/lastcall.yaml --user shop",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return flags.install(cmd.OutOrStdout()) },
	}
	uninstall := &cobra.Command{
		Use:     "uninstall",
		Short:   "Stop the service, wait for it, and remove it",
		Example: "  sudo lastcall service uninstall -c /srv/shop/lastcall.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return flags.uninstall(cmd.OutOrStdout()) },
	}
	for _, cmd := range []*cobra.Command{show, install} {
		cmd.Flags().StringVar(&flags.user, "user", "", "the `ACCOUNT` to run as (default: root, or LocalSystem)")
	}
	service.AddCommand(show, install, uninstall)
	return []*cobra.Command{service}
}

// print needs none of the config's secrets, as it is often run far from them.
func (s *serviceFlags) print(manager string, out, warn io.Writer) error {
	f, err := config.Load(s.file, "service", "stop", "admin.listen", "admin.base_path", "admin.expose")
	if err != nil {
		return err
	}
	unit := s.unit(f)
	var text string
	var warnings []string
	if manager == "kubernetes" {
		text, warnings, err = deploy.Kubernetes(f, unit.Name)
	} else {
		text, err = unit.Systemd()
		for _, fault := range deploy.Missing(f, deploy.SystemdEnvironment(s.user)) {
			warnings = append(warnings, fault.String())
		}
	}
	if err != nil {
		return placeUnitFault(f, err)
	}
	for _, warning := range warnings {
		fmt.Fprintln(warn, "warning:", warning)
	}
	_, err = io.WriteString(out, text)
	return err
}

func (s *serviceFlags) install(out io.Writer) error {
	env, err := deploy.ServiceEnvironment(s.user)
	if err != nil {
		return err
	}
	f, err := deploy.Load(s.file, env)
	if err != nil {
		return err
	}
	if err := deploy.Denied(f, s.user).Err(); err != nil {
		return err
	}
	unit := s.unit(f)
	if err := host.Install(unit); err != nil {
		return placeUnitFault(f, err)
	}
	start := "systemctl start " + unit.Name
	if runtime.GOOS == "windows" {
		start = `net start "` + unit.Name + `"`
		if f.Log.File == "" {
			fmt.Fprintln(out, "A service has no console: set log.file to keep more than the event log's start and stop.")
		}
	}
	_, err = fmt.Fprintf(out, "Installed %s. Start it with: %s\n", unit.Name, start)
	return err
}

func (s *serviceFlags) uninstall(out io.Writer) error {
	f, err := config.Load(s.file, "service")
	if err != nil {
		return err
	}
	name := s.unit(f).Name
	if err := host.Uninstall(name); err != nil {
		return placeUnitFault(f, err)
	}
	_, err = fmt.Fprintf(out, "Uninstalled %s.\n", name)
	return err
}

func (s *serviceFlags) unit(f *config.File) host.Unit {
	return host.Unit{
		Name:        cmp.Or(f.Service.Name, defaultServiceName),
		DisplayName: f.Service.DisplayName,
		Description: f.Service.Description,
		Start:       host.StartMode(f.Service.Start),
		Args:        []string{"run", f.Path},
		Dir:         f.Dir,
		User:        s.user,
		Budget:      f.Stop.Budget,
		Reload:      true,
	}
}

// placeUnitFault points a fault in the unit's name at the config's line.
func placeUnitFault(f *config.File, err error) error {
	if fault, ok := errors.AsType[*lastcall.ConfigError](err); ok && fault.Field == "Name" {
		return config.Faults{f.Fault("service.name", "%s", fault.Problem)}
	}
	return err
}
