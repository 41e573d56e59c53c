-- Made up: nothing tells the word for a finished row.
-- on: sqlite postgres mysql
-- sends: open
-- says: pending: status = 'NEW' # matches 1 row
CREATE TABLE t (id integer PRIMARY KEY, status varchar(9) DEFAULT 'NEW');
INSERT INTO t (id) VALUES (1);
