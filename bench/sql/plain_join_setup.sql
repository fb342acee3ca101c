-- pgrec's matrix as one row per pair, and a table of likes, both indexed so that the join reads no heap.
CREATE TABLE baseline.pairs AS SELECT * FROM public.item_item_matrix ORDER BY u_id, v_id;
CREATE INDEX ON baseline.pairs (u_id) INCLUDE (v_id, sim_score);
CREATE TABLE baseline.liked AS TABLE baseline.current_likes;
CREATE INDEX ON baseline.liked (user_id, item_id);
CREATE INDEX ON ratings (user_id, item_id);
