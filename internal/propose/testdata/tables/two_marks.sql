-- Made up: readers are told of posts that are published.
-- on: sqlite postgres mysql
-- sends: open
-- says: may be the mark: published, notified
CREATE TABLE t (id integer PRIMARY KEY, published boolean NOT NULL, notified boolean NOT NULL);
INSERT INTO t VALUES (1, true, false), (2, false, false);
