// Package recount lets a task ask this module's sources for a backlog that is counted now, however costly that is.
package recount

import "context"

type key struct{}

// Ask returns a context under which a source must not answer with an earlier count.
func Ask(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, true) }

// Asked reports whether ctx comes from [Ask].
func Asked(ctx context.Context) bool { return ctx.Value(key{}) != nil }
