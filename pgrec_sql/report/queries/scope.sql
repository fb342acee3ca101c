-- A CTE: the model, scoped to the tenant.
SELECT _pgrec.scope_to_tenant(_pgrec.find_model({schema}), {tenant}) AS model
