// Package jetstream tests the real command against NATS servers that are killed under it.
package jetstream
