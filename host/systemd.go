package host

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall"
)

// unitHeader marks the files that Uninstall may remove.
const unitHeader = "# Written by lastcall."

// reloadCommand uses the shell's own kill, since a small system has no /bin/kill.
const reloadCommand = "/bin/sh -c 'kill -HUP $MAINPID'"

// leastWatchdog keeps a short budget from turning a busy moment into a restart.
const leastWatchdog = 30 * time.Second

var (
	unitName  = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}$`)
	userName  = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@-]*$`)
	plainWord = regexp.MustCompile(`^[\pL\pN_@%+=:,./$-]+$`)
)

// Systemd returns the unit file that [Install] writes under systemd.
func (u Unit) Systemd() (string, error) {
	u, err := u.complete(checkUnitName)
	if u.User != "" && !userName.MatchString(u.User) {
		err = errors.Join(err, &lastcall.ConfigError{Field: "User", Problem: fmt.Sprintf("%q is not the name of an account", u.User)})
	}
	if strings.TrimRight(u.Dir, `\ `) != u.Dir {
		err = errors.Join(err, &lastcall.ConfigError{Field: "Dir", Problem: "a unit file cannot name a folder that ends in a space or a backslash: rename it"})
	}
	if strings.ContainsAny(u.Executable, `"'\`) {
		err = errors.Join(err, &lastcall.ConfigError{Field: "Executable", Problem: fmt.Sprintf(
			"systemd cannot run %q: move it to a path with no quote or backslash", u.Executable)})
	}
	if err != nil {
		return "", err
	}
	command := []string{word(u.Executable)}
	for _, arg := range u.Args {
		command = append(command, word(strings.ReplaceAll(arg, "$", "$$")))
	}

	var b strings.Builder
	set := func(key, value string) {
		if value != "" { // % starts a specifier, and a last backslash would continue the line
			fmt.Fprintf(&b, "%s=%s\n", key, strings.TrimRight(strings.ReplaceAll(value, "%", "%%"), `\`))
		}
	}
	seconds := func(d time.Duration) string { return strconv.FormatInt(int64(d/time.Second), 10) }

	fmt.Fprintf(&b, "%s The timeouts follow from a budget of %v.\n[Unit]\n", unitHeader, u.Budget)
	set("Description", cmp.Or(u.Description, u.DisplayName))
	b.WriteString("Wants=network-online.target\nAfter=network-online.target\n\n[Service]\nType=notify\n")
	set("ExecStart", strings.Join(command, " "))
	if u.Reload {
		set("ExecReload", reloadCommand)
	}
	set("WorkingDirectory", u.Dir)
	set("User", u.User)
	b.WriteString("# Only the main process gets SIGTERM, so that it can stop its children in order.\nKillMode=mixed\n")
	b.WriteString("# A child that the kernel kills for memory is a failure of that child alone.\nOOMPolicy=continue\n")
	set("TimeoutStopSec", seconds(u.stopTimeout()))
	set("WatchdogSec", seconds(max(u.stopTimeout(), leastWatchdog)))
	b.WriteString("Restart=on-failure\nRestartSec=5\n")
	b.WriteString("# 2 is a bad configuration, and 3 a requested stop that failed or cut work off.\nRestartPreventExitStatus=2 3\n")
	b.WriteString("\n[Install]\nWantedBy=multi-user.target\n")
	return b.String(), nil
}

// word quotes one word of a command line. systemd reads the same escapes that Go writes.
func word(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

func checkUnitName(name string) error {
	if !unitName.MatchString(name) || strings.HasSuffix(name, ".service") {
		return fmt.Errorf("%q cannot name a systemd unit: use ASCII letters, digits, _, . and -, and leave out .service", name)
	}
	return nil
}
