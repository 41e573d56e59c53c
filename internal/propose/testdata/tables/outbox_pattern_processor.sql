-- The shape of the table of deroldo/outbox-pattern-processor.
-- on: postgres
-- sends: 1
-- says: matches 1 row; the oldest is 3 days old, by created_at
-- says: not used in the condition: payload, attempts
CREATE TABLE t (id integer PRIMARY KEY, payload text, attempts int NOT NULL DEFAULT 0, created_at timestamptz NOT NULL DEFAULT now(),
  processing_until timestamptz NOT NULL DEFAULT now(), processed_at timestamptz);
INSERT INTO t (id, created_at, processing_until, processed_at) VALUES (1, now() - interval '75 hours', now(), NULL), (2, now(), '2090-01-01', NULL), (3, '2020-01-01', now(), now());
