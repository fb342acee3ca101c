-- The registry of the views that each model publishes, and the functions that they call.
--
-- Each query reads {keys}, the model's keys of that entity as (dataset_id, id, key), and ends its select list with
-- {tenant_column}, which is empty without tenants. {prefix} starts the names of the model's generated functions,
-- and {caller} is the role to pass them.
-- OFFSET 0 fixes the join order, because the caller plans the view, perhaps before there are statistics.
CREATE OR REPLACE FUNCTION _pgrec.list_published_views()
RETURNS SETOF _pgrec.published_view LANGUAGE sql IMMUTABLE AS $$
  SELECT 'item_likes', 'personal', 'item'::pgrec.entity_type,
    'SELECT key AS item_id, {prefix}get_likers(dataset_id, id, {caller})::{like_list} AS like_user_ids
            {tenant_column}
     FROM {keys} item
     WHERE (dataset_id, id) NOT IN (SELECT dataset_id, id FROM {prefix}list_pending_likes(false, {caller}))
       AND EXISTS (SELECT FROM pgrec.item_posting_chunks chunk
                   WHERE chunk.dataset_id = item.dataset_id AND chunk.item_id = item.id
                     AND cardinality(chunk.like_user_ids) > 0 OFFSET 0)
     UNION ALL
     SELECT key::{item}, likers::{like_list} {tenant_column} FROM {prefix}list_pending_likes(true, {caller})',
    'Each item that someone likes, with the ids of those users in ascending order.'
  UNION ALL
  SELECT format('%1$s_%1$s_matrix', entity), access_level, entity,
    'SELECT key AS u_id, pair.* {tenant_column} FROM {keys} u, LATERAL (
       SELECT v.key AS v_id, entry.score AS sim_score
       FROM (SELECT unnest(neighbour_ids) AS id, unnest(scores) AS score
             FROM {prefix}get_{entity}_list(u.dataset_id, u.id, {caller})) entry,
            LATERAL (SELECT {typed_key} AS key FROM pgrec.keys
                     WHERE dataset_id = u.dataset_id AND entity = ''{entity}'' AND id = entry.id OFFSET 0) v
       OFFSET 0) pair',
    format('Each %s u_id''s best neighbours v_id, as of the last rebuild or refresh.', entity)
  FROM (VALUES ('item'::pgrec.entity_type, 'read'), ('user', 'personal')) matrices(entity, access_level)
$$;

CREATE OR REPLACE FUNCTION _pgrec.define_view_functions(model _pgrec.model)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  bindings constant jsonb := _pgrec.get_type_bindings(model) || jsonb_build_object(
    'tenant', coalesce(_pgrec.get_public_type(model.tenant_type), 'text'),
    'authorize_read', _pgrec.format_authorization(model, 'read'),
    'authorize_personal', _pgrec.format_authorization(model, 'personal'));
BEGIN
  PERFORM _pgrec.define_function(model, job, _pgrec.expand_template(signature, bindings),
                                 _pgrec.expand_template(body, bindings))
  FROM (VALUES
    ('authorize_read', '(caller name) RETURNS boolean STABLE', '{authorize_read} RETURN true; END'),
    ('authorize_personal', '(caller name) RETURNS boolean STABLE', '{authorize_personal} RETURN true; END'),
    ('list_tenants', '(caller name) RETURNS TABLE (dataset_id int, tenant {tenant}) STABLE',
     '{authorize_read}
        RETURN QUERY SELECT dataset_id, tenant_key::{tenant} FROM pgrec.datasets WHERE model_id = model.id;
      END'),
    ('get_likers', '(dataset_id int, item_id int, caller name) RETURNS text[] STABLE',
     '{authorize_personal}
        model.dataset_id := dataset_id;
        RETURN _pgrec.get_liker_keys(model, item_id, NULL);
      END'),
    ('list_pending_likes',
     '(with_likers boolean, caller name)
      RETURNS TABLE (dataset_id int, tenant {tenant}, id int, key text, likers text[]) STABLE ROWS 10',
     '{authorize_personal}
        RETURN QUERY SELECT dataset.dataset_id, dataset.tenant_key::{tenant}, pending.*
        FROM _pgrec.list_pending_datasets(model) dataset, _pgrec.list_pending_likers(dataset, with_likers) pending;
      END'),
    ('get_item_list', '(dataset_id int, id int, caller name, OUT neighbour_ids int[], OUT scores float8[]) STABLE',
     '{authorize_read}
        model.dataset_id := dataset_id;
        SELECT list.neighbour_ids, list.scores INTO neighbour_ids, scores
        FROM _pgrec.get_visible_list(model, id) list;
      END'),
    ('get_user_list', '(dataset_id int, id int, caller name, OUT neighbour_ids int[], OUT scores float8[]) STABLE',
     '{authorize_personal}
        model.dataset_id := dataset_id;
        SELECT list.neighbour_ids, list.scores INTO neighbour_ids, scores
        FROM unnest(_pgrec.get_served_lists(model.dataset_id, ''user'', ARRAY[id])) list;
      END')) functions(job, signature, body)
  WHERE job <> 'list_tenants' OR model.tenant_column IS NOT NULL;
END $$;
