//go:build unix

package account

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// Find returns the named account, or the zero Account if it is unknown or this process cannot act as it.
func Find(name string) Account {
	if name == "" || os.Geteuid() != 0 {
		return Account{}
	}
	user, group := ids("-u", name), ids("-g", name)
	if len(user) != 1 || len(group) != 1 {
		return Account{}
	}
	credential := &syscall.Credential{Uid: user[0], Gid: group[0], Groups: ids("-G", name)}
	return Account{name: name, denied: func(access Access, path string) bool {
		cmd := exec.Command("/bin/sh", "-c", `test "$1" "$2"`, "sh", access.flag, path)
		cmd.Env, cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Credential: credential}
		exit, ran := errors.AsType[*exec.ExitError](cmd.Run())
		return ran && exit.ExitCode() == 1
	}}
}

// ids asks id(1), which also knows the directory accounts that package user misses without cgo.
func ids(flag, name string) []uint32 {
	out, _ := exec.Command("id", flag, "--", name).Output()
	var found []uint32
	for field := range strings.FieldsSeq(string(out)) {
		if id, err := strconv.ParseUint(field, 10, 32); err == nil {
			found = append(found, uint32(id))
		}
	}
	return found
}
