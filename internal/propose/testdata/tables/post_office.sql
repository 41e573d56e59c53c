-- The shape of django-post_office's mail, where 0 means sent and 2 queued.
-- on: sqlite postgres
-- sends: open
-- says: status = 0 AND (scheduled_time IS NULL OR
-- says: -- matches 2 rows
CREATE TABLE t (id integer PRIMARY KEY, status smallint CHECK (status >= 0), priority smallint, created timestamp, last_updated timestamp, scheduled_time timestamp);
INSERT INTO t (id, status) VALUES (1, 0), (2, 0), (3, 1), (4, 2);
