// Package stop tests the stop with real processes and real signals. Its
// scenarios are listed in docs/testing.md.
package stop
