// Package command tests the lastcall command against databases and receivers that are slow, crowded or down.
package command
