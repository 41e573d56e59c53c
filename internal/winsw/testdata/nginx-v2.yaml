# Converted from WinSW. Save it as lastcall.yaml in the XML file's folder.
#
# To check:
#   - no <onfailure> asks for a restart, but a service that lastcall installs restarts after a failure: to prevent that, run: sc.exe failure "nginx" reset= 0 actions= ""
#   - <arguments> was appended to the start and stop arguments, as WinSW 2 does; WinSW 3 leaves it out
#   - WinSW waits without limit after a stop command; lastcall waits stop.timeout, sends Ctrl+C, and then kills
#   - the log mode was not carried over: output and errors share one file, rotated at 10 MiB with five old ones kept
log:
  file: C:\nginx\logs\nginx.wrapper.log
stop:
  budget: 25s
service:
  name: nginx
  display_name: nginx
  description: Web server
  start: manual
programs:
  - name: nginx
    command: ['C:\nginx\nginx.exe', -q, -p, 'C:\nginx\temp files']
    dir: C:\nginx
    log: C:\nginx\logs\nginx.out.log
    stop:
      command: ['C:\nginx\nginx.exe', -s, quit, -p, 'C:\nginx\temp files']
      timeout: 15s
