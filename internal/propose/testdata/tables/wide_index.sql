-- Made up: the index also covers failed rows, which are not to go.
-- on: sqlite postgres
-- sends: 1
CREATE TABLE t (id integer PRIMARY KEY, status varchar(9), sent_at timestamp);
CREATE INDEX unsent ON t (id) WHERE sent_at IS NULL AND status <> 'cancelled';
INSERT INTO t VALUES (1, 'pending', NULL), (2, 'failed', NULL), (3, 'cancelled', NULL);
