// Package tables tests tasks on SQL tables with real processes, real signals and
// real databases. Its scenarios are listed in docs/testing.md.
package tables
