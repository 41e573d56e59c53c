-- Made up: a time in the future, under a name that says nothing.
-- on: sqlite postgres mysql
-- sends: open
-- says: termin in the future
-- says: IS NOT TRUE  -- matches 1 row
CREATE TABLE t (id integer PRIMARY KEY, sent boolean NOT NULL, termin timestamp NULL);
INSERT INTO t VALUES (1, false, '2020-01-01 00:00:00'), (2, false, '2037-01-01 00:00:00');
