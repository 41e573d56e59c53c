-- The shape of Delayed::Job's table, whose finished rows are deleted.
-- on: sqlite postgres
-- sends: open
-- says: No column looks like a mark
-- says: AND locked_at IS NULL AND failed_at IS NULL  -- matches 1 row
CREATE TABLE t (id integer PRIMARY KEY, attempts integer NOT NULL DEFAULT 0, handler text, last_error text, run_at timestamp, locked_at timestamp,
  failed_at timestamp, locked_by varchar, queue varchar, created_at timestamp);
INSERT INTO t (id, run_at, failed_at) VALUES (1, '2020-01-01 00:00:00', NULL), (2, '2020-01-01 00:00:00', '2020-01-02 00:00:00');
