-- The rows of pgrec.status. The view passes current_user as caller.

-- The first finding of the health checks. A remedy that the caller may not run names a role that may.
CREATE OR REPLACE FUNCTION _pgrec.get_health(model _pgrec.model, caller name, OUT healthy boolean, OUT advice text)
LANGUAGE plpgsql STABLE AS $$
BEGIN
  SELECT NOT is_error, format(
           '%s: %s%s', problem,
           CASE WHEN NOT _pgrec.has_access_level(model.id, caller, remedy_level)
                THEN format('ask role %s to ', _pgrec.get_owner()) END, remedy)
  INTO healthy, advice FROM _pgrec.run_health_checks(model) LIMIT 1;
  healthy := healthy IS NOT FALSE;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.list_monitored_models(caller name)
RETURNS TABLE (model_id int, schema text)
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN QUERY SELECT model.id, model.schema FROM _pgrec.list_models() model
  WHERE _pgrec.has_access_level(model.id, caller, 'monitor');
END $$;

-- Models share pgrec's tables, so each is assigned a part of their size in proportion to its likes.
CREATE OR REPLACE FUNCTION _pgrec.estimate_size_bytes(model _pgrec.model)
RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT (SELECT sum(pg_total_relation_size(oid)) FROM pg_catalog.pg_class
          WHERE relnamespace = 'pgrec'::regnamespace AND relkind = 'r')
         * (1 + coalesce(sum(like_count) FILTER (WHERE model_id = model.id), 0)) / (1 + coalesce(sum(like_count), 0))
  FROM pgrec.datasets
$$;

-- Returns jsonb, so that the view can gain columns while this function keeps its signature.
CREATE OR REPLACE FUNCTION _pgrec.get_status(model_id int, caller name)
RETURNS jsonb LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  model constant _pgrec.model := _pgrec.get_model(model_id);
BEGIN
  IF NOT _pgrec.has_access_level(model.id, caller, 'monitor') THEN
    RETURN NULL;
  END IF;
  RETURN (SELECT to_jsonb(status) FROM (
    SELECT health.*, model.source, model.freshness, _pgrec.get_settings(model) AS settings, totals.*, skipped.*,
           _pgrec.count_backlog(model.id) AS backlog, _pgrec.count_ids_with_likes(model, 'item') AS items,
           _pgrec.estimate_size_bytes(model) AS size_bytes, matrix.threshold, matrix.k,
           coalesce(matrix.pair_count, 0) AS pairs, coalesce(matrix.stale_list_count, 0) AS stale_items,
           (SELECT max(refreshed_at) FROM pgrec.matrix_settings built WHERE built.model_id = model.id) AS last_refresh
    FROM _pgrec.get_health(model, caller) health, _pgrec.get_matrix_status(model, 'item') matrix,
         (SELECT coalesce(sum(user_count), 0) AS users, coalesce(sum(dataset.like_count), 0) AS likes,
                 max(trained_at) AS last_training
          FROM pgrec.datasets dataset LEFT JOIN pgrec.rankers USING (dataset_id)
          WHERE dataset.model_id = model.id) totals,
         (SELECT count(*) FILTER (WHERE problem <> 'bot') AS set_aside, count(*) FILTER (WHERE problem = 'bot') AS bots
          FROM pgrec.datasets dataset JOIN pgrec.set_aside USING (dataset_id)
          WHERE dataset.model_id = model.id) skipped) status);
END $$;
