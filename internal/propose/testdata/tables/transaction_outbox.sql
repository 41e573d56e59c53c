-- The shape of the table of gruelbox/transaction-outbox.
-- on: postgres mysql
-- sends: 1
CREATE TABLE t (id varchar(36) PRIMARY KEY, invocation text, lastAttemptTime timestamp(6) NULL, next_attempt_time timestamp(6) NULL, attempts int, blocked boolean, processed boolean, version int);
INSERT INTO t (id, next_attempt_time, attempts, blocked, processed) VALUES ('1', '2020-01-01', 2, false, false), ('2', '2020-01-01', 5, true, false),
  ('3', '2037-01-01', 1, false, false), ('4', '2020-01-01', 0, false, true);
