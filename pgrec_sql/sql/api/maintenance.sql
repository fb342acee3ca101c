-- These bodies are parsed when they are created, so their callers need no USAGE on schema _pgrec.

CREATE OR REPLACE FUNCTION pgrec.start_rebuild(
  threshold float8 DEFAULT 0, k int DEFAULT 100, schema text DEFAULT 'public')
RETURNS bigint LANGUAGE sql
RETURN _pgrec.start_rebuild(schema, threshold, k, CURRENT_USER COLLATE "default");

COMMENT ON FUNCTION pgrec.start_rebuild IS
  'Queues a rebuild of the item matrix, which any number of connections can run with refresh_matrix. '
  'Returns the remaining work.';

CREATE OR REPLACE FUNCTION pgrec.start_training(schema text DEFAULT 'public')
RETURNS bigint LANGUAGE sql
RETURN _pgrec.start_training(schema, CURRENT_USER COLLATE "default");

COMMENT ON FUNCTION pgrec.start_training IS
  'Queues the work of train_ranker, which any number of connections can run with refresh_matrix. '
  'Returns the remaining work.';
