-- The shape of afk11/airtrack's mail, with no rows yet.
-- on: mysql
-- sends: open
-- says: status has no values yet
CREATE TABLE t (id int unsigned PRIMARY KEY, created_at timestamp NULL, retry_after timestamp NULL, status int NOT NULL, retries int NOT NULL, job longblob);
