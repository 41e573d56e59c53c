package drill

import (
	_ "embed"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed node.js
var nodeExample string

// exampleLead introduces a Result's Example.
const exampleLead = "In Node, use this in place of server.close(). It cures every drop but those in the accept queue:"

// example returns code that cures the findings, if there is some for the server's language.
func (r *Result) example() string {
	program := strings.TrimSuffix(filepath.Base(r.Program), ".exe")
	curable := slices.ContainsFunc(r.Findings, func(f Finding) bool {
		return f.Code == string(KeptAlive) || f.Code == "never_stopped" || f.Code == string(InFlight) && !r.onlyNewConnectionsDrop()
	})
	if curable && r.Protocol == "HTTP/1.1" && (program == "node" || program == "nodejs") {
		return nodeExample
	}
	return ""
}
