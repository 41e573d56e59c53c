setup: schema.sql
env_file: nowhere.env
tasks:
  bare:
  unmarked:
    table: a
    sql: SELECT 1
  both:
    database: sqlite:app.db
    table: b
    done: x = 1
    delete: true
    columns: [a]
    select: {a: a}
    body: a
    batch: 2
    backoff: {min: 1m, max: 1s}
    command: [cat]
    webhook: {url: "http://127.0.0.1/"}
  second:
    database: sqlite:app.db
    table: b
    pending: y = 0
    done: y = 1
    command: [cat]
  two words:
    stream: {url: "nats://127.0.0.1"}
    pending: x = 0
    command: [cat]
  first: &twin {database: "sqlite:app.db", table: c, pending: y = 0, done: y = 1, command: [cat]}
  twin: *twin
programs:
  - {name: both, command: [x], stop: {url: "http://127.0.0.1/", signal: INT}}
