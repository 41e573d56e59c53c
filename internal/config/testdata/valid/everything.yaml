# Every key of the format. Later versions must read this file as this one does.
database: sqlite:app.db
setup: schema.sql
side_schema: lastcall
env_file: test.env
log: {file: logs/lastcall.log, format: json, level: warn, max_size: 20MiB, keep: 3}
traces: true
stop: {budget: 25s, lame_duck: 0s, phase_timeout: 20s}
admin: {listen: "127.0.0.1:7081", base_path: /manage, shutdown: true, skip: true, reload: true, token: "${TOKEN:-}", expose: [health, shutdown]}
service: {name: shop, display_name: Café shop, description: Shop backend, start: auto}

x-patient: &patient
  attempts: 20
  backoff: {min: 500ms, max: 1h30m}

tasks:
  push:
    <<: *patient
    database: postgres://app:${PASSWORD}@db/shop
    table: public.notifications
    key: [tenant, id]
    pending: pushed = 0
    done: pushed = 1, status = :lastcall_status
    failed: error = :lastcall_error
    sort: priority DESC
    ordered_by: user_id
    version: revision
    created: created_at
    side_schema: jobs
    side_table: jobs.push
    history: 168h
    columns: [id, to, payload]
    json: payload
    traceparent: trace
    max_row_bytes: 1MB
    workers: ${WORKERS:-8}
    batch: 50
    timeout: 5s
    lease: 30s
    rate: 30/m
    poll_interval: 250ms
    notify: true
    webhook:
      url: "http://127.0.0.1:9000/push/{to}"
      method: PUT
      headers: {Authorization: "Bearer ${PASSWORD}", X-Version: 1.10}
      secret: whsec_c2VjcmV0
      dead: [400, 410]
    sql: INSERT INTO log (id) VALUES (:id)
    shared_transaction: true
  relay:
    table: outbox
    delete: true
    select: {topic: aggregate, payload: payload, reason: NULL}
    body: payload
    publish: {url: "nats://127.0.0.1:4222", subject: "events.{topic}"}
  to_kafka:
    table: kafka_outbox
    delete: true
    publish:
      url: kafka://k1:9092,k2:9092
      topic: outbox.event.{aggregatetype}
      key: "{aggregateid}"
      headers: {id: "{id}"}
      tls: {}
      sasl: {mechanism: SCRAM-SHA-512, user: relay, password: secret}
  to_rabbitmq:
    table: rabbitmq_outbox
    delete: true
    publish: {url: "amqps://app:secret@mq/shop", exchange: events, routing_key: "order.{type}", tls: {ca: ca.pem}}
  consume:
    <<: *patient
    attempts: 3
    stream: {url: "nats://127.0.0.1:4222", name: EVENTS, consumer: mailer, subject: events.order}
    command: [sh, -c, 'echo $${LASTCALL_ID} $1', null, 007, ""]
  customers:
    table: events
    delete: true
    batch: 20
    batch_wait: 200ms
    partial: true
    per: {column: customer_id, workers: 2, rate: 5/s}
    outage_grace: 0s
    finish_backlog: true
    webhook:
      url_from: url
      secret_from: secret
      allow: [10.1.0.0/16, "fd00::1"]
  api:
    table: orders
    delete: true
    outage_grace: ${GRACE:-}
    webhook:
      url: https://api.example/orders
      encoding: form
      omit_empty: true
      oauth2: {token_url: "https://login.example/token", client_id: shop, client_secret: "${PASSWORD}", scopes: orders.write}
      tls: {ca: ca.pem, cert: shop.pem, key: shop.key}
      ok: 409
      expect: {/ok: true, /text: "true", /code: 0, /id: 007, /error: null, /note: "", /errors: [], /to: {n: 1.5}}
  invoices:
    schedule: {cron: "0 3 * * *", timezone: Europe/Paris, missed: all}
    command: [./invoices.sh]

programs:
  - name: shop
    command: [java, -jar, "${LASTCALL_DIR}/shop.jar"]
    dir: app
    env: {PROFILE: prod, DEBUG: no}
    log: logs/shop.log
    restart: on-failure
    ready: {url: "http://127.0.0.1:8080/actuator/health", timeout: 1m}
    stop: {url: "http://127.0.0.1:8080/actuator/shutdown", timeout: 15s}
  - {name: proxy, command: [nginx], ready: {address: "127.0.0.1:80"}, stop: {command: [nginx, -s, quit]}}
  - {name: cache, command: [redis-server], stop: {signal: INT}}

on_stop:
  - {name: backup, command: [./backup.sh], reserve: 5s}
