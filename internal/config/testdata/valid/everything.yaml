# Every key of the format. Later versions must read this file as this one does.
database: sqlite:app.db
setup: schema.sql
env_file: test.env
log: {file: logs/lastcall.log, format: json, level: warn, max_size: 20MiB, keep: 3}
stop: {budget: 25s, lame_duck: 0s, phase_timeout: 20s}
admin: {listen: "127.0.0.1:7081", base_path: /manage, shutdown: true, token: "${TOKEN:-}", expose: [health, shutdown]}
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
    side_table: jobs.push
    columns: [id, to, payload]
    json: payload
    max_row_bytes: 1MB
    workers: ${WORKERS:-8}
    batch: 50
    timeout: 5s
    lease: 30s
    rate: 30/m
    poll_interval: 250ms
    webhook:
      url: "http://127.0.0.1:9000/push/{to}"
      method: PUT
      headers: {Authorization: "Bearer ${PASSWORD}", X-Version: 1.10}
      secret: whsec_c2VjcmV0
      dead: [400, 410]
    sql: INSERT INTO log (id) VALUES (:id)
  relay:
    table: outbox
    delete: true
    select: {topic: aggregate, payload: payload, reason: NULL}
    body: payload
    publish: {url: "nats://127.0.0.1:4222", subject: "events.{topic}"}
  consume:
    <<: *patient
    attempts: 3
    stream: {url: "nats://127.0.0.1:4222", name: EVENTS, consumer: mailer, subject: events.order}
    command: [sh, -c, 'echo $${LASTCALL_ID} $1', null, 007, ""]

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
