-- The shape of River's jobs.
-- on: postgres
-- sends: 1
-- says: done: state = 'completed', finalized_at = CURRENT_TIMESTAMP
CREATE TYPE job_state AS ENUM ('available', 'cancelled', 'completed', 'discarded', 'retryable', 'running', 'scheduled');
CREATE TABLE t (id bigint PRIMARY KEY, state job_state NOT NULL DEFAULT 'available', attempt smallint NOT NULL DEFAULT 0,
  max_attempts smallint NOT NULL DEFAULT 5 CHECK (max_attempts > 0), created_at timestamptz NOT NULL DEFAULT now(), finalized_at timestamptz,
  scheduled_at timestamptz NOT NULL DEFAULT now(), queue text NOT NULL DEFAULT 'default',
  CHECK ((state IN ('cancelled', 'completed', 'discarded') AND finalized_at IS NOT NULL) OR finalized_at IS NULL));
CREATE INDEX finished ON t (state, finalized_at) WHERE finalized_at IS NOT NULL;
INSERT INTO t (id, state, finalized_at, scheduled_at) VALUES (1, 'available', NULL, '2020-01-01'), (2, 'available', NULL, '2090-01-01'),
  (3, 'running', NULL, '2020-01-01'), (4, 'completed', now(), '2020-01-01');
