-- The entry points of pgrec.evaluate and pgrec.tune, which need more than the evaluation layer may call.

-- Returns the model scoped to tenant_key, which must be given if the model has tenants, and only then.
CREATE FUNCTION _pgrec.find_evaluated_model(schema text, tenant_key text)
RETURNS _pgrec.model LANGUAGE plpgsql STABLE AS $$
DECLARE
  model constant _pgrec.model := _pgrec.find_model(schema);
BEGIN
  IF model.tenant_column IS NOT NULL THEN
    RETURN _pgrec.scope_to_required_tenant(model, tenant_key);
  END IF;
  PERFORM _pgrec.require_argument(tenant_key IS NULL, 'tenant', tenant_key, 'NULL: the model has no tenant_column');
  RETURN model;
END $$;

-- The names in settings are qualified. Other settings need other adapters, which are defined under an unused model id
-- and rolled back.
CREATE FUNCTION _pgrec.evaluate_settings(
  schema text, tenant_key text, settings jsonb, k int, holdout float8, seed int, sample int)
RETURNS TABLE (
  recommender text, "precision" float8, recall float8, ndcg float8, coverage float8, rmse float8, users int)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  min_temporary_model_id constant int := 1 << 23;
  model _pgrec.model := _pgrec.find_evaluated_model(schema, tenant_key);
BEGIN
  IF settings IS NOT NULL THEN
    model := _pgrec.apply_settings(model, settings);
    model.id := min_temporary_model_id + pg_backend_pid();
    PERFORM _pgrec.define_source_adapters(model), _pgrec.define_item_adapters(model);
  END IF;
  RETURN QUERY SELECT * FROM _pgrec.evaluate_model(model, k, holdout, seed, sample);
  RAISE SQLSTATE 'PR000';
EXCEPTION WHEN SQLSTATE 'PR000' THEN
  RETURN;  -- rolls back the adapters and the training copy, but not the rows already returned
END $$;

CREATE FUNCTION _pgrec.tune_model(
  schema text, tenant_key text, apply boolean, k int, holdout float8, seed int, sample int)
RETURNS TABLE (settings jsonb, neighbours int, ndcg float8, recall float8)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  model constant _pgrec.model := _pgrec.find_evaluated_model(schema, tenant_key);
  trials jsonb;
BEGIN
  IF apply THEN
    PERFORM _pgrec.require_read_committed();
  END IF;
  trials := _pgrec.search_settings(model, k, holdout, seed, sample);
  IF apply THEN
    PERFORM _pgrec.reconfigure_model(schema, trials #> '{0,settings}', true);
    PERFORM _pgrec.rebuild_matrix(model, 'item', 0, (trials #> '{0,neighbours}')::int);
    PERFORM FROM _pgrec.train_ranker(_pgrec.get_model(model.id));
  END IF;
  RETURN QUERY SELECT * FROM jsonb_to_recordset(trials) t(settings jsonb, neighbours int, ndcg float8, recall float8);
END $$;
