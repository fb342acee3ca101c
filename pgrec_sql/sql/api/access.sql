CREATE OR REPLACE FUNCTION pgrec.grant_access(
  role text, personal boolean DEFAULT false, maintain boolean DEFAULT false, schema text DEFAULT 'public',
  monitor boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.set_access_levels(schema, role, ARRAY(
    SELECT name FROM (VALUES ('read', true), ('personal', personal), ('maintain', maintain),
                             ('monitor', monitor OR maintain)) levels(name, is_granted)
    WHERE is_granted));
END $$;

COMMENT ON FUNCTION pgrec.grant_access IS
  'Lets a role read item recommendations. personal adds all that names a user, monitor adds status, '
  'and maintain adds status, rebuild, refresh and training. Replaces the role''s earlier access.';

CREATE OR REPLACE FUNCTION pgrec.revoke_access(role text, schema text DEFAULT 'public')
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.set_access_levels(schema, role, '{}');
END $$;

COMMENT ON FUNCTION pgrec.revoke_access IS 'Revokes all that grant_access gave a role.';
