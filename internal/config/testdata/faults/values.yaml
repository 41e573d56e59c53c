databse: sqlite:app.db
log: {format: jsno, level: loud, max_size: "1,5MB"}
stop: {budget: 25, lame_duck: -1s, phase_timeout: 0s}
admin: {listen: 7080, shutdown: maybe}
tasks:
  push:
    tabel: notifications
    pending: !sent
    done: {sent: 1}
    workers: 1.5
    workers: 2
    attempts: ${SECRET}
    rate: 100
    sideTable: x
    timeout: 1 30s
    webhook: {uri: "http://127.0.0.1/", secret: "${UNSET}", method: "${1}", dead: [gone]}
  mail:
    table: mail
    delete: true
    command: ./send --fast
  flat: just text
programs:
  shop: {command: [java]}
on_stop:
  - command: []
