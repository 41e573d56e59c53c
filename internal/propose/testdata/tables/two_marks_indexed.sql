-- Made up: an index says which of two marks is meant.
-- on: sqlite postgres
-- sends: 1
-- says: not used in the condition: delivered_at
CREATE TABLE t (id integer PRIMARY KEY, sent_at timestamp, delivered_at timestamp);
CREATE INDEX unsent ON t (id) WHERE sent_at IS NULL;
INSERT INTO t VALUES (1, NULL, NULL), (2, CURRENT_TIMESTAMP, NULL);
