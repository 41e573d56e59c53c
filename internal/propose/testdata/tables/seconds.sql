-- Made up: times in seconds, with 0 for none, and no finished row yet.
-- on: sqlite postgres mysql
-- sends: 1
-- then: sent_at BETWEEN 1600000000 AND 3600000000
CREATE TABLE t (id integer PRIMARY KEY, sent_at bigint NOT NULL DEFAULT 0, available_at bigint NOT NULL);
INSERT INTO t (id, available_at) VALUES (1, 1600000000), (2, 3600000000);
