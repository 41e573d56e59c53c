# Converted from WinSW. Save it as lastcall.yaml in the XML file's folder.
#
# To check:
#   - the delays and order of <onfailure> were not carried over: a failed program is restarted five times in a row, then the service is
#   - WinSW waits without limit after a stop command; lastcall waits stop.timeout, sends Ctrl+C, and then kills
#   - <depend> was not carried over: after installing, run: sc.exe config "shop" depend= "postgresql"
#   - the log mode was not carried over: output and errors share one file, rotated at 10 MiB with five old ones kept
log:
  file: logs/shop.wrapper.log
stop:
  budget: 40s
service:
  name: shop
  display_name: Café Shop
  description: Shop backend
  start: auto
programs:
  - name: shop
    command: [java, '-Xlog:gc*,heap*:file=gc_%p_%t.log', '-Dlogs=$${user.home}', -jar, '${LASTCALL_DIR}\shop app.jar', --profile=prod]
    env:
      PROFILE: prod
    log: logs/shop.out.log
    restart: on-failure
    stop:
      url: http://127.0.0.1:8080/actuator/shutdown
      timeout: 30s
