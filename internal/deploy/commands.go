package deploy

import (
	"fmt"
	"path/filepath"

	"github.com/lastcall/lastcall/internal/config"
)

// A command is an executable that a config runs in the folder dir.
type command struct{ key, executable, dir string }

// bare reports whether the executable is looked up in PATH.
func (c command) bare() bool { return filepath.Base(c.executable) == c.executable }

func commandsOf(f *config.File) (commands []command) {
	add := func(key string, argv []string, dir string) {
		if len(argv) > 0 {
			commands = append(commands, command{key, argv[0], dir})
		}
	}
	for _, t := range f.Tasks {
		add("tasks."+t.Name+".command", t.Value.Command, f.Dir)
	}
	for i, p := range f.Programs {
		add(fmt.Sprintf("programs[%d].command", i), p.Command, p.Dir)
		add(fmt.Sprintf("programs[%d].stop.command", i), p.Stop.Command, p.Dir)
	}
	for i, h := range f.OnStop {
		add(fmt.Sprintf("on_stop[%d].command", i), h.Command, f.Dir)
	}
	return commands
}
