-- Adds the user to the item's array in place. Any rating above 3 is a like, because it cannot track a user's mean.
CREATE FUNCTION baseline.add_liker() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
  UPDATE baseline.items SET like_user_ids = like_user_ids | NEW.user_id WHERE item_id = NEW.item_id;
  RETURN NULL;
END $$;

CREATE TRIGGER add_liker AFTER INSERT ON ratings
FOR EACH ROW WHEN (NEW.rating IS NULL OR NEW.rating > 3) EXECUTE FUNCTION baseline.add_liker();
