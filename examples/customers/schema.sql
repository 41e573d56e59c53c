-- Runs at every start, so nothing here may undo finished work.

CREATE TABLE IF NOT EXISTS endpoints (
  id     INTEGER PRIMARY KEY,
  url    TEXT NOT NULL,
  secret TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS events (
  id           INTEGER PRIMARY KEY AUTOINCREMENT,
  endpoint_id  INTEGER NOT NULL REFERENCES endpoints,
  type         TEXT NOT NULL,
  data         TEXT NOT NULL,
  delivered_at TEXT
);
CREATE INDEX IF NOT EXISTS events_pending ON events (id) WHERE delivered_at IS NULL;
CREATE INDEX IF NOT EXISTS events_pending_by_endpoint ON events (endpoint_id, id) WHERE delivered_at IS NULL;

-- Make real secrets with: openssl rand -base64 32
INSERT OR IGNORE INTO endpoints VALUES
  (1, 'http://127.0.0.1:9130/down',    'whsec_ZXhhbXBsZSBzZWNyZXQgb25l'),
  (2, 'http://127.0.0.1:9130/limited', 'whsec_ZXhhbXBsZSBzZWNyZXQgdHdv'),
  (3, 'http://127.0.0.1:9130/healthy', 'whsec_ZXhhbXBsZSBzZWNyZXQgMw==');

-- Twenty events each. The healthy customer's are last in the table, and still do not wait.
WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 60)
INSERT OR IGNORE INTO events (id, endpoint_id, type, data)
SELECT i, 1 + (i - 1) / 20, 'order.paid', json_object('order', i) FROM n;
