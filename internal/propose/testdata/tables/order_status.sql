-- Made up: the status is the order's, and must not be changed.
-- on: sqlite postgres mysql
-- sends: open
-- says: status and notified disagree
CREATE TABLE t (id integer PRIMARY KEY, status varchar(9), notified boolean NOT NULL);
INSERT INTO t VALUES (1, 'pending', true), (2, 'completed', false);
