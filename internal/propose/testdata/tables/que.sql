-- The shape of Que's jobs.
-- on: postgres
-- sends: 1
CREATE TABLE t (id bigint PRIMARY KEY, run_at timestamptz NOT NULL DEFAULT now(), error_count integer NOT NULL DEFAULT 0, last_error_message text,
  queue text NOT NULL DEFAULT 'default', finished_at timestamptz, expired_at timestamptz);
CREATE INDEX poll ON t (queue, run_at, id) WHERE finished_at IS NULL AND expired_at IS NULL;
INSERT INTO t (id, run_at, finished_at, expired_at) VALUES (1, '2020-01-01', NULL, NULL), (2, '2090-01-01', NULL, NULL), (3, '2020-01-01', now(), NULL), (4, '2020-01-01', NULL, now());
