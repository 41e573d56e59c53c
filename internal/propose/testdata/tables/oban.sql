-- The shape of Oban's jobs.
-- on: postgres
-- sends: 1
-- says: done: state = 'completed', completed_at = CURRENT_TIMESTAMP
-- says: scheduled_at <= CURRENT_TIMESTAMP AT TIME ZONE 'UTC'
CREATE TYPE job_state AS ENUM ('available', 'scheduled', 'executing', 'retryable', 'completed', 'discarded', 'cancelled');
CREATE TABLE t (id bigint PRIMARY KEY, state job_state NOT NULL DEFAULT 'available', queue text NOT NULL DEFAULT 'default', errors jsonb[],
  attempt integer NOT NULL DEFAULT 0, max_attempts integer NOT NULL DEFAULT 20, attempted_by text[],
  inserted_at timestamp NOT NULL DEFAULT timezone('UTC', now()), scheduled_at timestamp NOT NULL DEFAULT timezone('UTC', now()),
  completed_at timestamp, discarded_at timestamp, cancelled_at timestamp);
INSERT INTO t (id, state, attempt, scheduled_at, cancelled_at) VALUES (1, 'available', 0, '2020-01-01', NULL), (2, 'scheduled', 0, '2090-01-01', NULL),
  (3, 'cancelled', 0, '2020-01-01', '2020-01-01'), (4, 'executing', 1, '2020-01-01', NULL), (5, 'available', 20, '2020-01-01', NULL);
