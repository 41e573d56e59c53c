package deploy

import (
	"fmt"
	"path/filepath"

	"github.com/lastcall/lastcall/internal/account"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/database"
)

// Denied returns the files that f needs and that a service run by the named account cannot use.
func Denied(f *config.File, name string) config.Faults {
	var faults config.Faults
	runner := account.Find(name)
	need := func(key string, access account.Access, path string) {
		if err := runner.Check(access, path); err != nil {
			faults = append(faults, f.Fault(key, "%v", err))
		}
	}
	needDatabase := func(key, rawURL string) {
		if u, err := database.Parse(rawURL, f.Dir); err == nil && filepath.IsAbs(u.Path) {
			need(key, account.Write, u.Path)
			if len(faults) == 0 || faults[len(faults)-1].Key != key {
				need(key, account.Write, filepath.Dir(u.Path)) // for SQLite's journal
			}
		}
	}

	if err := runner.Check(account.Read, f.Path); err != nil {
		return config.Faults{{File: f.Path, Problem: err.Error()}} // the rest most likely follows from this
	}
	need("env_file", account.Read, f.EnvFile)
	need("setup", account.Read, f.Setup)
	need("log.file", account.Write, f.Log.File)
	needDatabase("database", f.Database)
	for _, t := range f.Tasks {
		key := "tasks." + t.Name
		needDatabase(key+".database", t.Value.Database)
		if hook := t.Value.Webhook; hook != nil {
			need(key+".webhook.tls.ca", account.Read, hook.TLS.CA)
			need(key+".webhook.tls.cert", account.Read, hook.TLS.Cert)
			need(key+".webhook.tls.key", account.Read, hook.TLS.Key)
		}
	}
	for i, p := range f.Programs {
		need(fmt.Sprintf("programs[%d].dir", i), account.Enter, p.Dir)
		need(fmt.Sprintf("programs[%d].log", i), account.Write, p.Log)
	}
	for _, c := range commandsOf(f) {
		if filepath.IsAbs(c.executable) {
			need(c.key, account.Run, c.executable)
		} else if !c.bare() {
			need(c.key, account.Run, filepath.Join(c.dir, c.executable))
		}
	}
	return faults
}
