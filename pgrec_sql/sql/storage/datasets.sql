-- A dataset is the unit of storage: all rows of a model, or of one tenant. Without tenants its id is the model's.
-- A dataset with no row in pgrec.datasets is empty.

-- Returns the model scoped to a tenant's dataset, or to dataset 0, which is always empty, if the tenant has none.
CREATE OR REPLACE FUNCTION _pgrec.scope_to_tenant(model _pgrec.model, tenant_key text)
RETURNS _pgrec.model LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  IF model.tenant_column IS NOT NULL THEN
    model.tenant_key := tenant_key;
    model.dataset_id := coalesce((
      SELECT dataset.dataset_id FROM pgrec.datasets dataset
      WHERE dataset.model_id = model.id AND dataset.tenant_key = scope_to_tenant.tenant_key COLLATE "C"), 0);
  END IF;
  RETURN model;
END $$;

-- Returns the model once for each of its datasets, scoped to it.
CREATE OR REPLACE FUNCTION _pgrec.list_datasets(model _pgrec.model)
RETURNS SETOF _pgrec.model LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF model.tenant_column IS NULL THEN
    RETURN NEXT model;
    RETURN;
  END IF;
  FOR model.dataset_id, model.tenant_key IN
    SELECT dataset.dataset_id, dataset.tenant_key FROM pgrec.datasets dataset
    WHERE dataset.model_id = model.id ORDER BY dataset.tenant_key
  LOOP
    RETURN NEXT model;
  END LOOP;
END $$;

-- Creates the model's dataset if it is missing, and returns the model scoped to it. Needs the sync lock.
CREATE OR REPLACE FUNCTION _pgrec.ensure_dataset(model _pgrec.model)
RETURNS _pgrec.model LANGUAGE plpgsql AS $$
DECLARE
  -- Tenants' ids are random, above any model's. A sequence would change a writer's lastval() and is not replicated,
  -- and a counter would make the models wait for each other. Twice the id must fit an int: see scan_dictionary.
  min_tenant_dataset_id constant int := 1 << 24;
  tenant_dataset_id_count constant int := 1 << 29;
BEGIN
  IF model.dataset_id = 0 THEN
    model := _pgrec.scope_to_tenant(model, model.tenant_key);
  END IF;
  IF model.dataset_id <> 0 AND (model.tenant_column IS NULL OR model.dataset_id < 0) THEN
    -- A temporary dataset, whose id is negative, is not one of the model's.
    INSERT INTO pgrec.datasets (dataset_id, model_id) VALUES (model.dataset_id, least(model.id, model.dataset_id))
    ON CONFLICT DO NOTHING;
  END IF;
  WHILE model.dataset_id = 0 LOOP
    INSERT INTO pgrec.datasets (dataset_id, model_id, tenant_key)
    VALUES (min_tenant_dataset_id + (uuid_hash(gen_random_uuid()) & (tenant_dataset_id_count - 1)), model.id,
            model.tenant_key)
    ON CONFLICT DO NOTHING;
    model := _pgrec.scope_to_tenant(model, model.tenant_key);
  END LOOP;
  RETURN model;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.get_last_id(dataset_id int, entity pgrec.entity_type)
RETURNS int LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  RETURN coalesce((SELECT CASE entity WHEN 'item' THEN dataset.last_item_id ELSE dataset.last_user_id END
                   FROM pgrec.datasets dataset WHERE dataset.dataset_id = get_last_id.dataset_id), 0);
END $$;

-- Returns every id that the dataset has assigned. Primary keys lead with the id, so `id = ANY (these)` reads one
-- dataset's rows where a condition on dataset_id alone would scan every dataset's.
CREATE OR REPLACE FUNCTION _pgrec.list_ids(dataset_id int, entity pgrec.entity_type)
RETURNS int[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  RETURN ARRAY(SELECT generate_series(1, _pgrec.get_last_id(dataset_id, entity)));
END $$;
