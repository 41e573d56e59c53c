database: sqlite:app.db
tasks:
  both:
    table: a
    delete: true
    webhook: {url: "http://a.example", url_from: url, secret: c2VjcmV0, secret_from: secret}
  neither:
    table: b
    delete: true
    partial: true
    batch_wait: 1s
    outage_grace: forever
    webhook: {allow: 10.0.0.0/8, encoding: xml, oauth2: {client_id: shop}}
  shown:
    table: c
    delete: true
    select: {to: hook_url}
    per: {column: hook_url}
    webhook: {url_from: to}
  stream:
    stream: {url: "nats://127.0.0.1:4222", name: A}
    per: {workers: 2}
    batch: 10
    partial: true
    publish: {url: "nats://127.0.0.1:4222", subject: b}
