// Package tasktest is for testing code that is built on package task.
//
// To test a handler, run its task on a [Source], which keeps its items in memory. Under testing/synctest
// the hours that retries and snoozes take pass at once.
//
// To test a source of your own, call [TestSource].
package tasktest
