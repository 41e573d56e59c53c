-- The shape of the outbox of maatini/es-psql-quarkus.
-- on: sqlite postgres mysql
-- sends: 1
-- says: done: status = 'PROCESSED', processed_at = CURRENT_TIMESTAMP
-- says: processed_at IS NULL  -- matches 3 rows
CREATE TABLE t (id integer PRIMARY KEY, topic varchar(255), status varchar(50) NOT NULL DEFAULT 'PENDING', created_at timestamp DEFAULT CURRENT_TIMESTAMP, processed_at timestamp NULL);
INSERT INTO t (id, status, processed_at) VALUES (1, 'PENDING', NULL), (2, 'FAILED', NULL), (3, 'CANCELLED', NULL), (4, 'PROCESSED', CURRENT_TIMESTAMP);
