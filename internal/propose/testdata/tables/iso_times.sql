-- Made up: times as JavaScript writes them, one of them earlier today.
-- on: sqlite
-- sends: 1
-- then: sentAt LIKE '____-__-__T__:__:__.___Z'
CREATE TABLE t (id integer PRIMARY KEY, sentAt text, sendAt text NOT NULL);
INSERT INTO t VALUES (1, NULL, strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-2 seconds')), (2, NULL, strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+1 hour'));
