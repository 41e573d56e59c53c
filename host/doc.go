// Package host connects an app to the operating system.
//
// [Main] is the last line of a program's main. It works out where it is running,
// so one binary serves everywhere:
//
//   - Anywhere: SIGTERM or SIGINT stops the app, a second signal aborts its work,
//     and a third exits at once with code 3.
//   - On Unix: SIGHUP stops the app if the process's terminal has gone. Otherwise it
//     reloads an app that has [lastcall.App.OnReload]. For any other app it is only
//     logged, and under nohup it stays ignored.
//   - Under systemd: it reports readiness, status and the stop, extends the
//     start and stop timeouts, and feeds the watchdog. A crash ends in SIGABRT, as
//     with GOTRACEBACK=crash, because exit code 2 means a bad configuration.
//   - As a Windows service: it accepts stop, preshutdown and shutdown, advances the
//     checkpoint while starting and stopping, and writes to the event log.
//   - As PID 1 in a container: it reaps orphans, and leaves the exit status of
//     the program's own children alone.
//
// [Run] is the same for a program with work to do before or after its app.
//
// [Install] and [Uninstall] register a program with systemd or the Windows service
// manager, with timeouts derived from its budget.
package host
