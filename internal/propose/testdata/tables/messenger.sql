-- The shape of Symfony Messenger's table, which keeps failed messages in a queue of their own.
-- on: mysql
-- sends: open
-- says: queue_name names several queues
-- says: queue_name = 'default' AND available_at <= CURRENT_TIMESTAMP  -- matches 1 row
CREATE TABLE t (id bigint PRIMARY KEY, body longtext, queue_name varchar(190) NOT NULL, created_at datetime NOT NULL, available_at datetime NOT NULL, delivered_at datetime);
INSERT INTO t VALUES (1, '', 'default', NOW(), NOW(), NULL), (2, '', 'failed', NOW(), NOW(), NULL), (3, '', 'default', NOW(), '2090-01-01', NULL);
