-- Made up: an empty table with an enum.
-- on: mysql
-- sends:
-- says: pending: state = 'NOT_SENT' #
-- says: done: state = 'SENT'
CREATE TABLE t (id integer PRIMARY KEY, state enum('NOT_SENT', 'SENT', 'DRAFT') NOT NULL DEFAULT 'DRAFT');
