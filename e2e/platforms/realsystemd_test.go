//go:build linux

package platforms

import (
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/guest"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// pastRestartDelay is long enough for a restart to show: the unit has RestartSec=5.
const pastRestartDelay = 12 * time.Second

// The parts share one guest and nothing else, so -run SoakRealSystemd/watchdog runs one alone.
func TestSoakRealSystemd(t *testing.T) {
	if !testenv.Soak() {
		t.Skip("it boots a machine, so it runs only with LASTCALL_SOAK=1")
	}
	g := guest.Boot(t, map[string]string{"/usr/local/bin/lastcall": process.Lastcall(t), "/root/lastcall.deb": buildPackage(t)})
	t.Log(g.Run(t, "useradd --system shop; uname -r; systemctl --version | head -1"))
	if devices := g.Run(t, "ls /sys/class/net"); devices != "lo" {
		t.Fatalf("the guest has a network: %s", devices)
	}
	for _, part := range []struct {
		name     string
		sections string // added to the config
		test     func(*testing.T, *guestService)
	}{
		{"install", "", installNotifyAndUninstall},
		{"drain", "", aStopDrains},
		{"watchdog", "", theWatchdogEndsOnlyAFrozenProcess},
		{"kill", "", aKillIsFollowedByARestart},
		{"hangup", "", aReloadTakesAGoodFileAndNamesABadOne},
		{"memory", "", aCommandKilledForMemoryFailsAlone},
		{"hook", "admin: {shutdown: true}\non_stop: [{name: backup, command: ['false']}]", aFailedStopStaysStopped},
		{"setup", "", aSlowSetupOutlastsTheStartTimeout},
		{"account", "env_file: secrets", anAccountThatCannotReadIsRefused},
		{"socket", "admin: {listen: '127.0.0.1:7081'}", aSocketOnTheAdminPortIsServedOrRefused},
		{"package", "", thePackageInstallsUpgradesAndGoes},
		{"reboot", "", aRebootDrainsAndResumes},
	} {
		t.Run(part.name, func(t *testing.T) { part.test(t, newGuestService(t, g, part.name, part.sections)) })
	}
}

func installNotifyAndUninstall(t *testing.T, s *guestService) {
	s.install()
	s.want("UnitFileState=enabled", "ActiveState=inactive")
	s.run("systemctl start $unit")
	s.want("SubState=running", "StatusText=running")
	s.wantEachRowOnce("started")
	if owner := s.run("stat -c %U /proc/$(systemctl show $unit -P MainPID)"); owner != "shop" {
		t.Errorf("it runs as %s", owner)
	}
	s.run("lastcall service uninstall")
	s.want("LoadState=not-found", "ActiveState=inactive")
}

// The stop takes longer than the unit allows, as it does when the budget was raised after the install.
func aStopDrains(t *testing.T, s *guestService) {
	s.install("TimeoutStopSec=10")
	s.startHeld()
	s.run("systemctl stop --no-block $unit")
	s.await(showUnit, "ActiveState=deactivating", "StatusText=draining", "push (2 in flight)")
	time.Sleep(12 * time.Second)
	s.run("rm hold; systemctl stop $unit")
	s.want("ActiveState=inactive", "Result=success")
	if delivered := s.run("wc -l <delivered"); delivered != "2" {
		t.Errorf("%s rows were delivered, want the 2 that had begun", delivered)
	}
	s.run("systemctl start $unit")
	s.wantEachRowOnce("started")
}

func theWatchdogEndsOnlyAFrozenProcess(_ *testing.T, s *guestService) {
	s.install("WatchdogSec=10", "LimitCORE=0")
	s.run("systemctl start $unit")
	time.Sleep(25 * time.Second)
	s.want("SubState=running", "NRestarts=0")
	s.run("systemctl kill --kill-whom=main --signal=STOP $unit")
	s.await(showUnit, "SubState=running", "NRestarts=1")
	s.await("journalctl -u $unit | grep -F systemd[1]", "Watchdog timeout", "status=6/ABRT")
}

// A command that outlived the kill would deliver its row a second time.
func aKillIsFollowedByARestart(_ *testing.T, s *guestService) {
	s.install()
	s.startHeld()
	s.run("systemctl kill --kill-whom=main --signal=KILL $unit")
	s.await(showUnit, "SubState=running", "NRestarts=1")
	s.run("rm hold")
	s.wantEachRowOnce("delivered")
}

func aReloadTakesAGoodFileAndNamesABadOne(_ *testing.T, s *guestService) {
	s.install()
	s.run("systemctl start $unit")
	process := s.mainPID()
	s.run("sed -i 's/workers: 2/workers: 3/' lastcall.yaml; systemctl reload $unit")
	s.await("journalctl -u $unit", "restarted=push")
	s.run("sed -i 's/workers:/wrokers:/' lastcall.yaml; systemctl reload $unit")
	s.await(showUnit, "the last reload failed", "wrokers")
	s.wantEachRowOnce("started")
	s.want("SubState=running", process)
}

func aCommandKilledForMemoryFailsAlone(_ *testing.T, s *guestService) {
	s.install("MemoryMax=250M")
	// The kernel may hold up the whole unit for a minute before it kills, and a row whose lease lapses meanwhile is handed back instead.
	s.run("sed -i 's/workers: 2/workers: 2, lease: 5m/' lastcall.yaml")
	s.run("touch hungry; systemctl start $unit")
	s.await("journalctl -u $unit", "killed by the OOM killer", "attempt failed")
	s.wantEachRowOnce("delivered")
	s.want("SubState=running", "NRestarts=0")
}

func aFailedStopStaysStopped(t *testing.T, s *guestService) {
	s.install()
	s.run("systemctl start $unit")
	if out, code := s.try("lastcall stop"); code != 1 || !strings.Contains(out, "error: backup") {
		t.Errorf("lastcall stop gave exit code %d and\n%s", code, out)
	}
	time.Sleep(pastRestartDelay)
	s.want("ActiveState=failed", "NRestarts=0", "StatusText=stopped: backup")
	if listed := s.run("lastcall service uninstall >/dev/null; systemctl list-units --all --no-legend $unit.service"); listed != "" {
		t.Errorf("it is still listed: %s", listed)
	}
}

// The setup script waits for a lock on the database.
func aSlowSetupOutlastsTheStartTimeout(t *testing.T, s *guestService) {
	s.install("TimeoutStartSec=15")
	s.guest.WriteFile(t, s.dir+"/lock.sh", "touch locked; while [ -e hold ]; do sleep 1; done")
	s.run(`touch hold; sqlite3 app.db 'PRAGMA journal_mode = WAL' 'BEGIN IMMEDIATE' '.shell sh lock.sh' &`)
	s.await("ls", "locked")
	s.run("systemctl start --no-block $unit")
	time.Sleep(30 * time.Second)
	s.want("SubState=start\n", "NRestarts=0", "StatusText=preparing to start")
	s.run("rm hold")
	s.wantEachRowOnce("started")
	s.want("SubState=running", "NRestarts=0")
}

func anAccountThatCannotReadIsRefused(t *testing.T, s *guestService) {
	for script, want := range map[string]string{
		"chmod 600 secrets; lastcall service install --user shop":                                                          "the account shop cannot read /srv/account/secrets",
		"chmod 644 secrets; install -m 700 /usr/local/bin/lastcall /srv/private; /srv/private service install --user shop": "the account shop cannot run /srv/private",
	} {
		if out, code := s.try("touch secrets; " + script); code != 2 || !strings.Contains(out, want) {
			t.Errorf("exit code %d and %q, want 2 and %q", code, out, want)
		}
		s.want("LoadState=not-found")
	}
}

func aSocketOnTheAdminPortIsServedOrRefused(t *testing.T, s *guestService) {
	const socketUnit = "/etc/systemd/system/socket.socket"
	s.guest.WriteFile(t, socketUnit, "[Socket]\nListenStream=127.0.0.1:7081")
	s.install()
	s.run("systemctl start $unit.socket")
	wantText(t, s.run("curl -fsS http://127.0.0.1:7081/actuator/health/liveness"), "UP")
	s.await(showUnit, "SubState=running", "NRestarts=0")

	// On every interface, the socket would show admin to more than the config allows.
	s.guest.WriteFile(t, socketUnit, "[Socket]\nListenStream=7081")
	s.run("systemctl stop $unit $unit.socket; systemctl daemon-reload; systemctl start $unit.socket; systemctl start $unit || true")
	time.Sleep(pastRestartDelay)
	s.want("ActiveState=failed", "ExecMainStatus=2", "NRestarts=0", "give the .socket unit and this server the same address")
}

func thePackageInstallsUpgradesAndGoes(t *testing.T, s *guestService) {
	s.name = "lastcall"
	s.run("dpkg --install /root/lastcall.deb")
	s.want("UnitFileState=disabled", "ActiveState=inactive", "OOMPolicy=continue")
	s.run("chown -R lastcall . ; rmdir /etc/lastcall; ln -s $PWD /etc/lastcall; systemctl enable --now $unit")
	s.wantEachRowOnce("started")

	before := s.mainPID()
	s.run("dpkg --install /root/lastcall.deb")
	s.want("SubState=running")
	if s.mainPID() == before {
		t.Error("the upgrade did not restart the service")
	}
	s.run("dpkg --purge lastcall; test -e app.db")
	s.want("LoadState=not-found", "ActiveState=inactive")
}

// The rows in flight are let go just before SIGTERM, and then take 5 s more.
func aRebootDrainsAndResumes(t *testing.T, s *guestService) {
	s.install("ExecStop=rm -f hold")
	s.startHeld()
	s.guest.Reboot(t)
	s.await(showUnit, "SubState=running")
	s.wantEachRowOnce("started")
	wantText(t, s.run("journalctl --boot=-1 -u $unit | grep stopped:"), "nothing lost", "reason=SIGTERM", "finished=2")
}
