-- Made up: no row is waiting just now.
-- on: sqlite postgres mysql
-- sends: open
-- says: processed_at IS NULL  -- matches 3 rows
CREATE TABLE t (id integer PRIMARY KEY, status text, processed_at timestamp NULL);
INSERT INTO t VALUES (1, 'CANCELLED', NULL), (2, 'FAILED', NULL), (3, NULL, NULL);
