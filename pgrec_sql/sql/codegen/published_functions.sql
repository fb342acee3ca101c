-- The registry of the functions that each model publishes.
--
-- access_level is 'read', 'personal' or 'maintain'. Only 'maintain' functions may write, and they cover all tenants;
-- the others get a last argument `tenant` on a model with tenants.
-- arguments are 'name type [DEFAULT value]'. result is a type, or an array of 'name type' for a table.
-- call is a query, or an expression for a scalar result. It sees the arguments by name, and `model`, which is
-- authorized for the caller and scoped to the tenant.
-- Placeholders: {item} and {user} are the id types, {like_list} the type of like_user_ids, {item_row} the row type of
-- item_table and {item_row_key} the key of that row.
CREATE OR REPLACE FUNCTION _pgrec.list_published_functions()
RETURNS SETOF _pgrec.published_function LANGUAGE sql IMMUTABLE AS $$
  WITH shared(k, filters, scored, explained, rebuild) AS (VALUES (
    ARRAY['k int DEFAULT 10'],
    ARRAY['k int DEFAULT 10', 'among {item}[] DEFAULT NULL', 'exclude {item}[] DEFAULT NULL'],
    ARRAY['item_id {item}', 'score float8'],
    ARRAY['item_id {item}', 'score float8', 'because {item}'],
    ARRAY['threshold float8 DEFAULT 0', 'k int DEFAULT 100']))
  SELECT entry.* FROM shared, LATERAL (VALUES
    ('recommend', 'read', ARRAY['id {item}'] || filters || ARRAY['fallback boolean DEFAULT false'], scored,
     'SELECT key::{item}, score
      FROM unnest(_pgrec.recommend_stored(model, id::text, k, among::text[], exclude::text[], fallback))',
     'The k items most similar to this one, from the matrix. fallback pads a short list with trending items.'),
    ('recommend_live', 'read', ARRAY['id {item}'] || filters || ARRAY['metric text DEFAULT NULL'], scored,
     'SELECT key::{item}, score
      FROM unnest(_pgrec.recommend_live(model, id::text, k, among::text[], exclude::text[], metric))',
     'The k items most similar to this one, computed now.'),
    ('recommend_for_items', 'read', ARRAY['ids {item}[]'] || filters, explained,
     'SELECT key::{item}, score, because::{item}
      FROM unnest(_pgrec.recommend_for_items(model, ids::text[], k, among::text[], exclude::text[]))',
     'The k best items for a cart or an anonymous visit.'),
    ('recommend_trending', 'read', filters, scored,
     'SELECT key::{item}, score FROM unnest(_pgrec.recommend_trending(model, k, among::text[], exclude::text[]))',
     'The k items with the most recent likes, or with the most likes on a model without times.'),
    ('item_similarity', 'read', ARRAY['a {item}', 'b {item}', 'metric text DEFAULT NULL'], '{float8}',
     '_pgrec.compute_item_similarity(model, a::text, b::text, metric)',
     'The metric''s plain formula from a to b, with no shrinkage or min_support.'),
    ('recommend_for_user', 'personal',
     ARRAY['user_id {user}'] || filters || ARRAY['include_seen boolean DEFAULT false'], explained,
     'SELECT key::{item}, score, because::{item}
      FROM unnest(_pgrec.recommend_for_user(model, user_id::text, k, among::text[], exclude::text[], include_seen))',
     'A personal list from the user''s current rows. because is the user''s item that added most to the score.'),
    ('rank_for_user', 'personal', ARRAY['user_id {user}', 'ids {item}[]'], explained,
     'SELECT key::{item}, score, because::{item} FROM unnest(_pgrec.rank_for_user(model, user_id::text, ids::text[]))',
     'Every distinct id given, in the order of its score for this user.'),
    ('explain_recommendation', 'personal', ARRAY['user_id {user}', 'item_id {item}'],
     ARRAY['signal text', 'because {item}', 'contribution float8'],
     'SELECT signal, because::{item}, contribution
      FROM _pgrec.explain_recommendation(model, user_id::text, item_id::text) terms(signal, because, contribution)',
     'The terms of the logarithm of this item''s score for this user, largest first.'),
    ('recommend_users', 'personal', ARRAY['item_id {item}'] || k || ARRAY['include_seen boolean DEFAULT false'],
     ARRAY['user_id {user}', 'score float8', 'because {item}'],
     'SELECT key::{user}, score, because::{item}
      FROM unnest(_pgrec.recommend_users(model, item_id::text, k, include_seen))',
     'The k users to whom this item is best recommended.'),
    ('find_liked_items', 'personal', ARRAY['user_ids {user}[]'] || k, ARRAY['item_id {item}', 'like_count bigint'],
     'SELECT key::{item}, score::bigint FROM unnest(_pgrec.find_liked_items(model, user_ids::text[], k))',
     'The k items that most of these users like.'),
    ('similar_users', 'personal', ARRAY['id {user}'] || k, ARRAY['user_id {user}', 'score float8'],
     'SELECT key::{user}, score FROM unnest(_pgrec.find_similar_users(model, id::text, k))',
     'The k users most similar to this one, computed now.'),
    ('predict_rating', 'personal', ARRAY['user_id {user}', 'item_id {item}'], '{float8}',
     '_pgrec.predict_rating(model, user_id::text, item_id::text)',
     'The predicted rating of this item by this user, within the observed scale.'),
    ('like_user_ids', 'personal', ARRAY['item_table {item_row}'], ARRAY['{like_list}'],
     '_pgrec.find_liker_keys(model, {item_row_key})::{like_list}',
     'The ids of the users who like an item, in ascending order, as a computed column.'),
    ('rebuild_matrix', 'maintain', rebuild, '{bigint}',
     '_pgrec.rebuild_matrix(model, ''item'', threshold, k)',
     'Stores each item''s best k neighbours with a score above threshold. Returns the number of pairs stored.'),
    ('rebuild_user_matrix', 'maintain', rebuild, '{bigint}',
     '_pgrec.rebuild_matrix(model, ''user'', threshold, k)',
     'Stores each user''s best k neighbours with a score above threshold. Returns the number of pairs stored.'),
    ('train_ranker', 'maintain', '{}', ARRAY['signal text', 'include_seen boolean', 'weight float8'],
     'SELECT * FROM _pgrec.train_ranker(model)',
     'Builds the ranker''s learned lists and fits its weights on a hold-out. Returns the weights.'),
    ('refresh_matrix', 'maintain', ARRAY['max_seconds float8 DEFAULT NULL'], '{bigint}',
     '_pgrec.refresh_model(model, max_seconds)',
     'Updates the model for about max_seconds at most. Returns the remaining work: call it until it returns 0.')
  ) entry
$$;
