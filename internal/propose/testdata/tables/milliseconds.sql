-- Made up: times as Prisma and sqlite-jdbc write them.
-- on: sqlite
-- sends: 1
-- says: the oldest is 2 hours old
-- then: typeof(sent_at) = 'integer' AND abs(sent_at / 1000 - unixepoch()) < 600
CREATE TABLE t (id integer PRIMARY KEY, sent_at datetime, run_at datetime NOT NULL, created_at datetime);
INSERT INTO t VALUES (1, NULL, 1600000000000, (unixepoch() - 7300) * 1000), (2, 1600000000000, 1600000000000, NULL), (3, NULL, 3600000000000, NULL);
