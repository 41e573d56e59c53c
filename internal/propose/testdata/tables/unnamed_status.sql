-- Made up: a status under another name.
-- on: sqlite postgres mysql
-- sends: open
-- says: have lifecycle set to CANCELLED
CREATE TABLE t (id integer PRIMARY KEY, lifecycle varchar(20), processed_at timestamp NULL);
INSERT INTO t VALUES (1, 'OK', NULL), (2, 'CANCELLED', NULL);
