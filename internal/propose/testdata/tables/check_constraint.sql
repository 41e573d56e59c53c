-- Made up: only the constraint knows the word for a finished row.
-- on: sqlite postgres mysql
-- sends: 1
-- says: done: status = 'Sent'
CREATE TABLE t (id integer PRIMARY KEY, status varchar(9) NOT NULL CHECK (status IN ('Queued', 'Sent', 'Bounced')));
INSERT INTO t VALUES (1, 'Queued'), (2, 'Bounced');
