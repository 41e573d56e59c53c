// Package manual follows the tutorial and the guides as a reader would, from their Markdown.
// docs/testing.md lists the marks that a fenced block can have.
package manual
