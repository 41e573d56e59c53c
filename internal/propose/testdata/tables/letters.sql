-- Made up: booleans as older Rails wrote them.
-- on: sqlite
-- sends: 1
-- says: done: sent = 't'
CREATE TABLE t (id integer PRIMARY KEY, sent boolean NOT NULL DEFAULT 'f', cancelled char(1) NOT NULL DEFAULT 'N');
INSERT INTO t VALUES (1, 'f', 'N'), (2, 't', 'N'), (3, 'f', 'Y');
