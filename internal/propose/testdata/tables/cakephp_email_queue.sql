-- The shape of the table of lorenzo/cakephp-email-queue.
-- on: mysql
-- sends: 1
-- says: created: created
CREATE TABLE t (id char(36) PRIMARY KEY, email varchar(129), sent tinyint(1) NOT NULL DEFAULT 0, locked tinyint(1) NOT NULL DEFAULT 0,
  send_tries int NOT NULL DEFAULT 0, send_at datetime, created datetime NOT NULL DEFAULT CURRENT_TIMESTAMP, modified datetime);
INSERT INTO t (id, sent, locked, send_tries, send_at) VALUES ('1', 0, 0, 0, '2020-01-01'), ('2', 0, 0, 0, '2090-01-01'), ('3', 0, 1, 0, '2020-01-01'), ('4', 1, 0, 2, '2020-01-01');
