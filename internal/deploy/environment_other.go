//go:build !windows

package deploy

// ServiceEnvironment returns what a service installed on this machine starts with.
func ServiceEnvironment(account string) (Environment, error) {
	return SystemdEnvironment(account), nil
}
