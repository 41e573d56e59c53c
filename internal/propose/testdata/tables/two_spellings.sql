-- Made up: the application changed its spelling.
-- on: sqlite
-- sends: 1 3
-- says: done: sent = 1
CREATE TABLE t (id integer PRIMARY KEY, sent boolean NOT NULL DEFAULT 'f');
INSERT INTO t VALUES (1, 'f'), (2, 't'), (3, 0);
