// Package lastcall runs the services of a long-lived program and stops them in order and on time.
//
// # Phases
//
// An [App] holds phases, one per call of [App.Add]. Phases start in order, each once the
// one before is ready, and stop in reverse. The services of one phase do both side by side.
// Everything the app runs is a [Service]; [Func], [OnStart], [OnStop], [Closer] and [Defer] make
// one from a function, and [Job] and [Restart] change what its return means.
//
// # The stop
//
//	running ──ask──▶ lame duck ──▶ draining, phase by phase ──▶ stopped
//	                                └─ per phase: finish ──▶ cancel ──▶ abandon and name
//
// [App.Stop], the end of Run's context and a failed service all take this path, inside
// [Config.Budget]. A service sees three moments: [Stopping] closes when the stop is asked
// for; its own context ends when its phase's turn comes; [Finishing] ends when the phase
// runs out of time. A service that still has not returned is abandoned, and the later
// phases get their turn.
//
// # Accounting
//
// [Begin] counts a piece of work as finished, handed back or lost. The [Report] names each
// one that was cancelled or abandoned, with its age and its stack.
//
// This package touches no signal and never exits the process; package host does both.
package lastcall
