-- Made up: an index spells the condition out.
-- on: sqlite postgres
-- sends: 1 2
CREATE TABLE t (id integer PRIMARY KEY, status varchar(9), channel text, tries integer NOT NULL, processed_at timestamp);
CREATE INDEX waiting ON t (id) WHERE (status IN ('NEW', 'RETRY') AND processed_at IS NULL -- the application's query
  AND (channel = 'mail' OR channel = 'sms') AND tries < 3);
CREATE INDEX stuck ON t (id) WHERE status = 'RUNNING';
INSERT INTO t VALUES (1, 'NEW', 'mail', 0, NULL), (2, 'RETRY', 'sms', 1, NULL), (3, 'NEW', 'fax', 0, NULL), (4, 'RETRY', 'mail', 3, NULL), (5, 'CANCELLED', 'mail', 0, NULL);
