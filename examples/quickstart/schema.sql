-- Runs at every start, so nothing here may undo finished work.

CREATE TABLE IF NOT EXISTS notifications (
  id      INTEGER PRIMARY KEY AUTOINCREMENT,
  user_id INTEGER NOT NULL,
  body    TEXT NOT NULL,
  pushed  INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS notifications_pending ON notifications (id) WHERE pushed = 0;

CREATE TABLE IF NOT EXISTS accounts (
  id      INTEGER PRIMARY KEY,
  balance INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS transfers (
  id      INTEGER PRIMARY KEY AUTOINCREMENT,
  from_id INTEGER NOT NULL REFERENCES accounts,
  to_id   INTEGER NOT NULL REFERENCES accounts,
  amount  INTEGER NOT NULL,
  state   TEXT NOT NULL DEFAULT 'new'
);
CREATE INDEX IF NOT EXISTS transfers_pending ON transfers (id) WHERE state = 'new';

INSERT OR IGNORE INTO accounts VALUES (1, 10000), (2, 10000), (3, 10000);

WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 120)
INSERT OR IGNORE INTO notifications (id, user_id, body)
SELECT i, 1 + i % 7, 'Order ' || i || ' has shipped' FROM n;

WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 300)
INSERT OR IGNORE INTO transfers (id, from_id, to_id, amount)
SELECT i, 1 + i % 3, 1 + (i + 1) % 3, 1 + i % 50 FROM n;
