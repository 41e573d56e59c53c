# Copy this to /etc/lastcall/lastcall.yaml, readable by the group lastcall, and edit it. Then:
#
#   sudo -u lastcall lastcall check /etc/lastcall/lastcall.yaml
#   sudo systemctl enable --now lastcall
#
# "lastcall init DATABASE TABLE" prints a config for a table you already have.

database: postgres://lastcall@127.0.0.1/app

tasks:
  push:
    table: notifications
    pending: pushed = 0
    done: pushed = 1
    workers: 8
    webhook: {url: "http://127.0.0.1:9000/push"}
