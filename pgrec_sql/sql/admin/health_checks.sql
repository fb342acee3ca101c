-- The registry of the checks behind status.healthy and status.advice, in order of precedence. They read the catalog and
-- pgrec's tables, never a source. Each takes the model and returns a (problem, remedy) row if it finds one.
-- is_error makes the model unhealthy. remedy_level is the access level that the remedy needs; NULL means the owner.
CREATE OR REPLACE FUNCTION _pgrec.run_health_checks(model _pgrec.model)
RETURNS TABLE (is_error boolean, remedy_level text, problem text, remedy text) LANGUAGE sql STABLE AS $$
  SELECT true, NULL::text, * FROM _pgrec.check_source(model)
  UNION ALL SELECT true, NULL, * FROM _pgrec.check_row_security(model)
  UNION ALL SELECT true, NULL, * FROM _pgrec.check_private_schema(model)
  UNION ALL SELECT true, NULL, * FROM _pgrec.check_setting_columns(model)
  UNION ALL SELECT true, NULL, * FROM _pgrec.check_derived_fields(model)
  UNION ALL SELECT true, NULL, * FROM _pgrec.check_published_objects(model)
  UNION ALL SELECT true, NULL, * FROM _pgrec.check_watches(model)
  UNION ALL SELECT true, NULL, * FROM _pgrec.check_disabled_triggers(model)
  UNION ALL SELECT true, 'maintain', * FROM _pgrec.check_missing_triggers(model)
  UNION ALL SELECT true, NULL, * FROM _pgrec.check_user_index(model)
  UNION ALL SELECT true, 'maintain', * FROM _pgrec.check_source_state(model)
  UNION ALL SELECT true, 'maintain', * FROM _pgrec.check_last_error(model)
  UNION ALL SELECT false, 'monitor', * FROM _pgrec.check_prepared_transaction(model)
  UNION ALL SELECT false, 'maintain', * FROM _pgrec.check_backlog(model)
  UNION ALL SELECT false, 'maintain', * FROM _pgrec.check_stale_lists(model)
  UNION ALL SELECT false, NULL, * FROM _pgrec.check_like_rule(model)
  UNION ALL SELECT false, 'maintain', * FROM _pgrec.check_matrix(model)
  UNION ALL SELECT false, 'maintain', * FROM _pgrec.check_training(model)
  UNION ALL SELECT false, NULL, * FROM _pgrec.check_set_aside(model)
$$;
