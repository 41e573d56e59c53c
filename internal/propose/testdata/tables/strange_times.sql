-- Made up: times in a form that SQLite cannot compare.
-- on: sqlite
-- sends: open
-- says: how its times are written is not known
CREATE TABLE t (id integer PRIMARY KEY, sent integer NOT NULL, send_at text);
INSERT INTO t VALUES (1, 0, '01/02/2090');
