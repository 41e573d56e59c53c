-- Made up: mail for tomorrow.
-- on: sqlite postgres mysql
-- sends: 1 4
-- says: days old, by send_at
CREATE TABLE t (id integer PRIMARY KEY, sent boolean, send_at timestamp NULL);
INSERT INTO t VALUES (1, false, '2020-01-01 00:00:00'), (2, false, '2037-01-01 00:00:00'), (3, true, '2020-01-01 00:00:00'), (4, NULL, NULL);
