-- Made up: flags that hold a row back.
-- on: sqlite postgres mysql
-- sends: 1
-- says: not used in the condition: is_html
CREATE TABLE t (id integer PRIMARY KEY, delivered boolean NOT NULL, error boolean NOT NULL, archived boolean, approved boolean NOT NULL, is_html boolean, expires_at timestamp NULL);
INSERT INTO t VALUES (1, false, false, NULL, true, true, NULL), (2, false, true, false, true, true, NULL), (3, false, false, true, true, true, NULL),
  (4, true, false, false, true, true, NULL), (5, false, false, false, false, true, NULL), (6, false, false, false, true, true, '2020-01-01 00:00:00');
