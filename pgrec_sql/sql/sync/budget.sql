-- Bounds a commit's maintenance before it starts. Work is counted in rows: one is the cost of reading a source row.

-- Returns the work that fits a duration, on a slow core.
CREATE OR REPLACE FUNCTION _pgrec.convert_to_work(duration interval)
RETURNS int LANGUAGE sql IMMUTABLE
RETURN 500000 * date_part('epoch', duration);

-- Returns the maintenance time of an ordinary commit.
CREATE OR REPLACE FUNCTION _pgrec.get_commit_budget()
RETURNS interval LANGUAGE sql IMMUTABLE
RETURN interval '25 ms';

-- Returns the work above which a user is left to refresh, unless a bulk write's larger budget covers it.
CREATE OR REPLACE FUNCTION _pgrec.get_max_user_work()
RETURNS int LANGUAGE sql IMMUTABLE
RETURN _pgrec.convert_to_work(_pgrec.get_commit_budget() * 0.8);

-- Returns the work of applying one user, with change_count of their postings rewritten.
CREATE OR REPLACE FUNCTION _pgrec.compute_user_work(
  source_row_count int, stored_item_count int, is_scoped boolean, change_count int)
RETURNS int LANGUAGE sql IMMUTABLE
RETURN 80 + source_row_count / CASE WHEN is_scoped THEN 4 ELSE 1 END + stored_item_count + 40 * change_count;

-- Returns the users that fit max_work, in the order given, and those who are too large for any ordinary commit.
-- Users with no count were not reached. The number of changes is taken from delta, or else estimated.
CREATE OR REPLACE FUNCTION _pgrec.select_users_within_budget(
  model _pgrec.model, user_keys text[], scopes jsonb, row_counts int[], delta _pgrec.delta, max_work int,
  OUT selected_keys text[], OUT oversized_keys text[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
  max_estimated_changes constant int := 30;  -- an estimate alone must not leave a user to refresh
  remaining_work int := max_work;
  changed_keys constant text[] := _pgrec.decode_ids(model.dataset_id, 'user', delta.user_ids, delta);
  change_counts constant int[] := ARRAY(SELECT cardinality(changed_ids) FROM unnest(delta.users));
  candidate record;
BEGIN
  selected_keys := '{}';
  FOR candidate IN
    SELECT user_key, _pgrec.compute_user_work(row_count, item_count, is_scoped, CASE
             WHEN delta.user_ids IS NOT NULL THEN coalesce(change_counts[array_position(changed_keys, user_key)], 0)
             WHEN is_scoped THEN 1
             ELSE least(greatest(row_count, item_count), max_estimated_changes) END) AS work
    FROM (SELECT user_key, row_count, coalesce(scopes ? user_key, false) AS is_scoped, coalesce((
                   SELECT cardinality(vector.item_ids) FROM pgrec.user_vectors vector
                   WHERE vector.dataset_id = model.dataset_id AND vector.id = (
                     SELECT stored.id FROM _pgrec.scan_dictionary(model.dataset_id, 'user') stored
                     WHERE stored.key COLLATE "C" = user_key)), 0) AS item_count
          FROM unnest(user_keys, row_counts) counted(user_key, row_count) WHERE row_count IS NOT NULL OFFSET 0) sized
  LOOP
    IF candidate.work <= remaining_work THEN
      selected_keys := array_append(selected_keys, candidate.user_key);
      remaining_work := remaining_work - candidate.work;
    ELSIF candidate.work > greatest(max_work, _pgrec.get_max_user_work()) THEN
      oversized_keys := array_append(oversized_keys, candidate.user_key);
    END IF;
  END LOOP;
END $$;

-- Applies as many of these users as max_work allows. Returns those who are done, and those who are left to refresh.
CREATE OR REPLACE FUNCTION _pgrec.apply_users_within_budget(
  model _pgrec.model, user_keys text[], scopes jsonb, max_work int, OUT applied_keys text[], OUT oversized_keys text[])
LANGUAGE plpgsql AS $$
DECLARE
  -- A scoped read skips rows at a quarter of the cost.
  max_rows constant int := 4 * greatest(max_work, _pgrec.get_max_user_work());
  counting_timeout constant interval := interval '1 s' * max_work / _pgrec.convert_to_work('1 s') / 2;
  bot_key constant text := (_pgrec.find_known_bots(model, user_keys))[1];
  row_counts int[];
  estimate record;
  actual record;
  delta _pgrec.delta;
BEGIN
  -- A crawler writes often, and must not fill the log with entries that only a refresh removes.
  IF bot_key IS NOT NULL AND _pgrec.is_still_bot(model, bot_key, max_rows) THEN
    applied_keys := ARRAY[bot_key];
    RETURN;
  END IF;
  row_counts := _pgrec.count_source_rows(model, user_keys, max_rows, counting_timeout);
  estimate := _pgrec.select_users_within_budget(model, user_keys, scopes, row_counts, NULL, max_work);
  applied_keys := estimate.selected_keys;
  oversized_keys := estimate.oversized_keys;
  IF applied_keys = '{}' THEN
    RETURN;
  END IF;
  delta := _pgrec.reread_users(model, applied_keys, scopes);

  -- One changed rating can flip many likes, which only the delta shows.
  IF (SELECT sum(cardinality(changed_ids)) FROM unnest(delta.users)) > 2 * cardinality(applied_keys) THEN
    actual := _pgrec.select_users_within_budget(
      model, applied_keys, scopes, ARRAY(SELECT row_counts[array_position(user_keys, unnest(applied_keys))]), delta,
      max_work);
    oversized_keys := oversized_keys || actual.oversized_keys;
    IF actual.selected_keys <> applied_keys THEN
      applied_keys := actual.selected_keys;
      delta := _pgrec.reread_users(model, applied_keys, scopes);
    END IF;
  END IF;
  PERFORM _pgrec.store_delta(model, applied_keys, delta);
END $$;
