# From the repository's root:
#
#   go run ./cmd/lastcall run examples/quickstart/lastcall.yaml
#
# Press Ctrl+C to see the drain and the report, then run it again: it carries on.
# To start over, delete quickstart.db and any quickstart.db-* beside it.

database: sqlite:quickstart.db
setup: schema.sql

tasks:
  # Each row goes to a program as JSON. A real one would be a webhook:
  #   webhook: {url: "https://example.com/push"}
  push:
    table: notifications
    pending: pushed = 0
    done: pushed = 1
    workers: 4
    command: [go, run, ./send]

  # These statements commit together with the mark, so they happen exactly once.
  transfer:
    table: transfers
    pending: state = 'new'
    done: state = 'booked'
    rate: 5/s
    sql:
      - UPDATE accounts SET balance = balance - :amount WHERE id = :from_id
      - UPDATE accounts SET balance = balance + :amount WHERE id = :to_id
