// Package release holds the tests that compare this checkout with the last release: whatever
// a program could rely on there must still be here. They ask the released code itself, so there is no list to keep.
//
// Side tables are compared in package tables, JetStream's state in package jetstream, and Go names by api/check.
package release
