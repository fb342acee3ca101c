CREATE OR REPLACE VIEW pgrec.status WITH (security_barrier) AS
SELECT model.schema, status.*
FROM _pgrec.list_monitored_models(CURRENT_USER) model,
     pg_catalog.jsonb_to_record(_pgrec.get_status(model.model_id, CURRENT_USER)) status(
       healthy boolean, advice text, source text, freshness text, backlog bigint, stale_items bigint,
       last_refresh timestamptz, users bigint, items bigint, likes bigint, set_aside bigint, bots bigint, pairs bigint,
       size_bytes bigint, settings jsonb, threshold float8, k int, last_training timestamptz)
-- A dependency on a local table keeps Citus from copying this view and its functions to workers with a dependent view.
WHERE 'pgrec.datasets'::regclass IS NOT NULL;

COMMENT ON VIEW pgrec.status IS
  'A row for each model that the caller may monitor: its health, pending work and what to run. Never reads a source.';
