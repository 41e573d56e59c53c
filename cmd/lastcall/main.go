// Lastcall works through SQL tables and streams for ever, runs other programs,
// and stops them all without losing work. Run "lastcall help" to begin.
package main

import (
	"os"

	"github.com/lastcall/lastcall/internal/cli"
)

func main() { os.Exit(cli.Main()) }
