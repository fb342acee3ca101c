-- Item bitmaps: an item's likers as bits, so that one AND intersects two items. A bitmap is split into blocks of
-- block_width user ids, one row each. A block with no liker may have no row.

CREATE FUNCTION _pgrec.get_block_number(user_id int, block_width int)
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (user_id - 1) / block_width + 1;

CREATE FUNCTION _pgrec.get_bit_index(user_id int, block_width int)
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (user_id - 1) % block_width;

CREATE FUNCTION _pgrec.build_empty_block(block_width int)
RETURNS varbit LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pg_catalog."bit"(B'0', block_width, true);  -- the function behind a cast to bit(n), which pads with zeros

-- Returns 1 if the bitmap has the user's bit set, else 0. `blocks` is indexed by block number.
CREATE FUNCTION _pgrec.get_user_bit(blocks varbit[], block_width int, user_id int)
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(
  get_bit(blocks[_pgrec.get_block_number(user_id, block_width)], _pgrec.get_bit_index(user_id, block_width)), 0);

-- Returns `blocks` with the bits of user_ids set to bit_value.
CREATE FUNCTION _pgrec.set_user_bits(blocks varbit[], block_width int, user_ids int[], bit_value int)
RETURNS varbit[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  user_id int;
  block int;
BEGIN
  FOREACH user_id IN ARRAY coalesce(user_ids, '{}') LOOP
    block := _pgrec.get_block_number(user_id, block_width);
    blocks[block] := set_bit(coalesce(blocks[block], _pgrec.build_empty_block(block_width)),
                             _pgrec.get_bit_index(user_id, block_width), bit_value);
  END LOOP;
  RETURN blocks;
END $$;

-- Returns a bitmap as one bit string, in which a user's id is the index of their bit.
CREATE FUNCTION _pgrec.join_blocks(blocks varbit[], block_width int, last_user_id int)
RETURNS varbit LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  empty_block constant varbit := _pgrec.build_empty_block(block_width);
  user_bits varbit := '';
BEGIN
  FOR block IN 1 .. _pgrec.get_block_number(last_user_id, block_width) LOOP
    user_bits := user_bits || coalesce(blocks[block], empty_block);
  END LOOP;
  RETURN B'0' || user_bits;
END $$;

-- Computes an item's bitmap from its posting list.
CREATE FUNCTION _pgrec.compute_bitmap(dataset_id int, item_id int, block_width int)
RETURNS varbit[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  RETURN _pgrec.set_user_bits(NULL, block_width, ARRAY(
    SELECT unnest(l.likers) FROM _pgrec.scan_item_likers(dataset_id, ARRAY[item_id], NULL, NULL) l), 1);
END $$;

-- Returns an item's stored bitmap, or NULL if it has none.
CREATE FUNCTION _pgrec.load_bitmap(dataset_id int, item_id int)
RETURNS varbit[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  blocks varbit[];
  stored record;
BEGIN
  FOR stored IN SELECT b.block, b.bits FROM pgrec.item_bitmaps b
                WHERE b.item_id = load_bitmap.item_id AND b.dataset_id = load_bitmap.dataset_id
  LOOP
    blocks[stored.block] := stored.bits;
  END LOOP;
  RETURN blocks;
END $$;

-- Bitmaps are indexed by this logarithm of the like count. A class spans 13%, so a new like seldom changes an item's
-- class, and the update of its block can be heap-only.
CREATE FUNCTION _pgrec.get_size_class(like_count int)
RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN floor(8 * ln(greatest(like_count, 1)::float8))::int + 1;

-- Stores the bitmaps of item_ids, which must have none. like_counts is aligned with item_ids.
CREATE FUNCTION _pgrec.insert_bitmaps(dataset_id int, block_width int, item_ids int[], like_counts int[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO pgrec.item_bitmaps (item_id, dataset_id, block, size_class, bits)
  SELECT item.id, dataset_id, block, _pgrec.get_size_class(item.like_count), bits
  FROM unnest(item_ids, like_counts) item(id, like_count), LATERAL (
    SELECT generate_subscripts(blocks, 1) AS block, unnest(blocks) AS bits
    FROM (SELECT _pgrec.compute_bitmap(dataset_id, item.id, block_width) AS blocks OFFSET 0) bitmap) split
  WHERE bits IS NOT NULL;
END $$;

-- Applies the delta's like changes to the stored bitmaps of item_ids, an ascending set. like_counts is aligned with it.
CREATE FUNCTION _pgrec.update_bitmaps(
  target_dataset_id int, block_width int, item_ids int[], like_counts int[], delta _pgrec.delta)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO pgrec.item_bitmaps AS b (item_id, dataset_id, block, size_class, bits)
  SELECT item_id, target_dataset_id, block,
         _pgrec.get_size_class(like_counts[width_bucket(item_id, (SELECT _pgrec.flatten_array(item_ids)))]),
         (_pgrec.set_user_bits(NULL, block_width, user_ids, 1))[block]
  FROM (SELECT c.item_id, _pgrec.get_block_number(c.user_id, block_width) AS block, array_agg(c.user_id) AS user_ids
        FROM _pgrec.list_like_changes(delta.users) c
        WHERE (c.item_id IN (SELECT unnest(item_ids))) IS TRUE GROUP BY 1, 2) changes
  -- A gain and a loss both invert the user's bit, and only a gain can fall in a block that has no row.
  ON CONFLICT (item_id, dataset_id, block) DO UPDATE SET bits = b.bits # excluded.bits;
END $$;
