// Package account finds out what another account may do with a file.
//
// It asks the system, in a process that runs as that account, so groups, access
// lists and the folders above the file all count. That takes root on Unix.
// Where it cannot ask, it finds no fault.
package account

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// An Access is one way to use a file or a folder.
type Access struct {
	verb string
	flag string // of test(1)
}

// The kinds of access. Write is to a file that is made, with its folders, if it is missing.
var (
	Read  = Access{"read", "-r"}
	Write = Access{"write", "-w"}
	Run   = Access{"run", "-x"}
	Enter = Access{"enter", "-x"}
)

// An Account is a user and their groups. The zero value may do anything.
type Account struct {
	name   string
	denied func(access Access, path string) bool
}

// Check returns an error if the account is surely denied access to path.
// Except for Write, a path that is empty or missing is not its concern.
func (a Account) Check(access Access, path string) error {
	if a.denied == nil || path == "" {
		return nil
	}
	for access == Write && missing(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	if missing(path) || !a.denied(access, path) {
		return nil
	}
	return fmt.Errorf("the account %s cannot %s %s; check the owner and mode of that path and of each folder above it", a.name, access.verb, path)
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
