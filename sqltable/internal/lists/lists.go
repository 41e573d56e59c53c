// Package lists has the few operations on slices that package slices lacks.
package lists

import (
	"slices"
	"strings"
)

// Map returns f of each item.
func Map[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// Set returns the items as a set.
func Set[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// Split returns the items that pass a test and those that do not, each in their order.
func Split[T any](items []T, test func(T) bool) (yes, no []T) {
	yes = make([]T, 0, len(items))
	for _, item := range items {
		if test(item) {
			yes = append(yes, item)
		} else {
			no = append(no, item)
		}
	}
	return yes, no
}

// Filter returns the items that pass a test, in a new slice.
func Filter[T any](items []T, test func(T) bool) []T {
	yes, _ := Split(items, test)
	return yes
}

// Commas joins items as SQL and messages list them.
func Commas(items []string) string { return strings.Join(items, ", ") }

// AppendUpTo is append for a list that ends at limit items, if not before. A long list is copied far less often than by append.
func AppendUpTo[T any](items []T, item T, limit int) []T {
	if n := len(items); n == cap(items) {
		items = slices.Grow(items, max(min(7*n, limit-n), 1))
	}
	return append(items, item)
}
