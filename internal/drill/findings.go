package drill

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Finding is one thing that went wrong, with its likely cause and cure.
type Finding struct {
	// Code is a DropKind, or one of no_answers, never_stopped, ended_by_signal,
	// exit_code, leftovers, error_statuses and declined.
	Code  string `json:"code"`
	What  string `json:"what"`
	Cause string `json:"cause"`
	Cure  string `json:"cure"`
}

// The cause and cure of drops in the accept queue.
const (
	queueCause = "The system completes new connections and keeps them in an accept queue until the server takes them. " +
		"The server closed its port with some still in that queue, or closed them before reading their requests."
	queueCure = "In Go, lastcall's httpdrain empties the queue first. Node and most other runtimes have no way to, so no change to such a server's code ends these drops. " +
		"Move traffic away before the port closes: fail the readiness probe and keep serving for some seconds, or sleep in a Kubernetes preStop hook. " +
		"The drill's clients never move away, so it cannot confirm that; check the rest with --mode keep-alive,pauses."
)

// dropFindings has each What as the rest of a sentence that starts with a count of requests.
var dropFindings = []Finding{
	{
		Code: string(InFlight), What: "sent before the stop got no answer.",
		Cause: "The server exits or closes connections without waiting for requests that it is handling, or has received but not yet read.",
		Cure:  "On a stop, finish every request that has begun to arrive, and exit only then. Spring Boot calls this server.shutdown=graceful.",
	},
	{
		Code: string(Truncated), What: "got only part of a response.",
		Cause: "The connection was closed while the response was being written.",
		Cure:  "Wait for responses to be sent, and give streams notice so that they can end properly.",
	},
	{
		Code: string(KeptAlive), What: "sent after the stop on a kept-alive connection got no answer.",
		Cause: "The server closes a connection that looks idle, while the client's next request is on its way.",
		Cure:  `During a stop, answer with "Connection: close", and close an idle connection only after a second of silence. In Go, lastcall's httpdrain does.`,
	},
	{
		Code: string(Fresh), What: "sent after the stop on a new connection got no answer.",
		Cause: queueCause, Cure: queueCure,
	},
	{
		Code: string(BeforeStop), What: "failed before the stop was asked for.",
		Cause: "The server fails under this load by itself: a full accept queue, a limit on connections, or a crash in the handler.",
		Cure:  "Look at its log, or try fewer --clients.",
	},
}

func (r *Result) verdict() string {
	stops := count(len(r.Rounds), "stop")
	withDrops := 0
	for _, mode := range r.Modes {
		withDrops += mode.RoundsWithDrops
	}
	switch {
	case r.killed():
		return fmt.Sprintf("The server did not stop and was killed; %s dropped.", count(r.Dropped, "request"))
	case r.Dropped > 0:
		return fmt.Sprintf("%s dropped, in %d of %s.", count(r.Dropped, "request"), withDrops, stops)
	case r.Answered == 0:
		return "No request was answered, so the drill shows nothing."
	default:
		return fmt.Sprintf("No request was dropped in %s.", stops)
	}
}

func (r *Result) findings() []Finding {
	findings := append([]Finding{}, r.exitFindings()...)
	for _, f := range dropFindings {
		if n := r.Drops[DropKind(f.Code)]; n > 0 {
			f.What = count(n, "request") + " " + f.What
			if f.Code == string(InFlight) && r.onlyNewConnectionsDrop() {
				f.Cause, f.Cure = queueCause, queueCure
			}
			findings = append(findings, f)
		}
	}
	if r.Answered == 0 && r.Dropped == 0 {
		findings = append(findings, Finding{
			Code: "no_answers", What: "No request reached the server.",
			Cause: "The stop came before the clients had connected.", Cure: "Raise --warmup.",
		})
	}
	var statuses []string
	for _, status := range slices.Sorted(maps.Keys(r.Statuses)) {
		if status >= http.StatusBadRequest {
			statuses = append(statuses, fmt.Sprintf("%d with %d", r.Statuses[status], status))
		}
	}
	if len(statuses) > 0 {
		findings = append(findings, Finding{
			Code: "error_statuses", What: "Some requests were answered with an error: " + strings.Join(statuses, ", ") + ". They do not count as dropped.",
			Cause: "A 4xx means that the drill's request is not one the server wants. A 5xx during a stop means that it turns work away, or has closed something its handlers need.",
			Cure:  "Aim at real work with --url, --method, --header and --body. Close databases after the server, not before.",
		})
	}
	if r.Declined > 0 {
		findings = append(findings, Finding{
			Code: "declined", What: count(r.Declined, "request") + " crossed the server's notice that it was closing (GOAWAY). They do not count as dropped.",
			Cause: "HTTP/2 tells the client which requests were not processed.",
			Cure:  "None is needed: clients can safely send them again, and most do.",
		})
	}
	return findings
}

// onlyNewConnectionsDrop reports whether the other modes show that the server does finish the requests that it has taken.
func (r *Result) onlyNewConnectionsDrop() bool {
	return len(r.Modes) > 1 && !slices.ContainsFunc(r.Modes, func(m ModeResult) bool {
		return m.Mode != NewConnections && m.Drops[InFlight] > 0
	})
}

// exitFindings describes how the server ended, from the first round that shows each fault.
func (r *Result) exitFindings() (findings []Finding) {
	add := func(f Finding) {
		if !slices.ContainsFunc(findings, func(g Finding) bool { return g.Code == f.Code }) {
			findings = append(findings, f)
		}
	}
	for _, round := range r.Rounds {
		switch {
		case round.Killed:
			add(Finding{
				Code: "never_stopped", What: fmt.Sprintf("The server still ran %v after %s, and was killed.", round.ExitAfter, r.Stop),
				Cause: "It ignores that way of stopping, a wrapper script does not pass it on, or it waits for busy connections that it never asks to close.",
				Cure:  `Start it with exec in scripts, answer with "Connection: close" during a stop, and bound the wait. If it is only slow, raise --stop-timeout.`,
			})
		case round.ExitSignal != "":
			add(Finding{
				Code: "ended_by_signal", What: fmt.Sprintf("%s ended the process; it did not exit by itself.", round.ExitSignal),
				Cause: "The program has no handler for that signal, or raises it again when it has finished.",
				Cure:  "Handle the signal and drain, or name the one it does handle with --signal.",
			})
		case round.ExitCode != 0:
			add(Finding{
				Code: "exit_code", What: fmt.Sprintf("The server exited with code %d.", round.ExitCode),
				Cause: "Its stop failed, or it reports a signal as 128 plus its number, as the JVM does with 143.",
				Cure:  "Exit with 0 after a clean stop, or tell the service manager that the code is fine (systemd: SuccessExitStatus).",
			})
		}
		if len(round.Leftovers) > 0 {
			add(Finding{
				Code: "leftovers", What: "These processes outlived the server, and were killed: " + strings.Join(round.Leftovers, ", ") + ".",
				Cause: "A wrapper script took the signal instead of the server, or the server does not stop its children.",
				Cure:  "Start the server with exec in scripts, and have it wait for its children.",
			})
		}
	}
	return findings
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
