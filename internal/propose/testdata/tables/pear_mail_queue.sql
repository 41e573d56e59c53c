-- The shape of PEAR Mail_Queue's table, as in OpenPNE. It gives up after a number of tries that the table does not hold.
-- on: mysql
-- sends: open
-- says: have try_sent set
-- says: (try_sent <> 0) IS NOT TRUE  -- matches 1 row
CREATE TABLE t (id bigint PRIMARY KEY, create_time datetime NOT NULL, time_to_send datetime NOT NULL, sent_time datetime, id_user bigint,
  try_sent tinyint NOT NULL DEFAULT 0, delete_after_send tinyint(1) NOT NULL DEFAULT 1);
INSERT INTO t (id, create_time, time_to_send, try_sent) VALUES (1, '2020-01-01', '2020-01-01', 0), (2, '2020-01-01', '2020-01-01', 25), (3, '2020-01-01', '2090-01-01', 0);
