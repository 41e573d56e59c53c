// Package repotest holds tests of the repository as a whole: which package may
// import which, and that the manual matches the code.
package repotest
