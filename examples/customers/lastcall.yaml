# From the repository's root:
#
#   go run ./cmd/lastcall run examples/customers/lastcall.yaml
#
# Three customers get signed webhooks. One is healthy, one is down for the first ten seconds,
# and one limits its rate. Watch them at http://127.0.0.1:7080/actuator, and press Ctrl+C to stop.
# To start over, delete customers.db and any customers.db-* beside it.

database: sqlite:customers.db
setup: schema.sql
admin: {listen: "127.0.0.1:7080"}

tasks:
  webhooks:
    table: events
    pending: delivered_at IS NULL
    done: delivered_at = CURRENT_TIMESTAMP
    select:
      type: type
      data: data
      url: (SELECT url FROM endpoints WHERE endpoints.id = events.endpoint_id)
      secret: (SELECT secret FROM endpoints WHERE endpoints.id = events.endpoint_id)
    json: data
    workers: 8
    per: {column: endpoint_id, workers: 2}
    timeout: 10s
    outage_grace: 72h
    webhook:
      url_from: url
      secret_from: secret
      allow: [127.0.0.1] # Only because these customers live on this machine.

# It plays all three customers. You would not have this section.
programs:
  - name: customers
    command: [go, run, ./receiver, -listen, "127.0.0.1:9130", -down, 10s]
    ready: {address: "127.0.0.1:9130"}
