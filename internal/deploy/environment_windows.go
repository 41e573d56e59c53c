package deploy

import (
	"fmt"

	"golang.org/x/sys/windows"
)

// ServiceEnvironment returns what a service installed on this machine starts
// with: the system's variables, and none of a user's.
func ServiceEnvironment(string) (Environment, error) {
	env, err := windows.Token(0).Environ(false)
	if err != nil {
		return nil, fmt.Errorf("read the system's variables: %w", err)
	}
	return env, nil
}
