-- The shape of the table of WooCommerce's Action Scheduler.
-- on: mysql
-- sends: 1
-- says: done: status = 'complete'
-- says: is in-progress, canceled are left alone
CREATE TABLE t (id bigint unsigned PRIMARY KEY, hook varchar(191), status varchar(20) NOT NULL, scheduled_date_gmt datetime, scheduled_date_local datetime,
  attempts int NOT NULL DEFAULT 0, last_attempt_gmt datetime, claim_id bigint unsigned NOT NULL DEFAULT 0);
INSERT INTO t (id, status, scheduled_date_gmt, scheduled_date_local) VALUES (1, 'pending', UTC_TIMESTAMP(), UTC_TIMESTAMP() + INTERVAL 9 HOUR),
  (2, 'pending', '2090-01-01', '2090-01-01'), (3, 'complete', '2020-01-01', NULL), (4, 'canceled', '2020-01-01', NULL), (5, 'in-progress', '2020-01-01', NULL);
