// Package platforms tests lastcall where it is deployed: under signals, systemd's
// protocols, as PID 1, beside a real Tomcat, and as a Windows service under Wine.
package platforms
