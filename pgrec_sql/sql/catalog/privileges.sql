-- Ownership and access control lists.

-- The role that installed pgrec. It owns every generated object, whoever calls attach.
CREATE OR REPLACE FUNCTION _pgrec.get_owner()
RETURNS regrole LANGUAGE sql STABLE
RETURN (SELECT relowner::regrole FROM pg_catalog.pg_class WHERE oid = to_regclass('pgrec.keys'));

-- A grantee as GRANT and REVOKE name it. The oid 0 is PUBLIC.
CREATE OR REPLACE FUNCTION _pgrec.format_grantee(grantee oid)
RETURNS text LANGUAGE sql STABLE
RETURN CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END;

-- Grants a function, relation or schema to exactly these grantees and pgrec's owner, whatever default privileges or a
-- restore have added. It runs DDL only for the differences. A schema keeps its owner; anything else gets pgrec's.
CREATE OR REPLACE FUNCTION _pgrec.set_grantees(catalog regclass, object_id oid, grantees oid[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  engine_owner constant oid := _pgrec.get_owner();
  identity constant text := (pg_identify_object(catalog, object_id, 0)).identity;
  target record;
  change record;
BEGIN
  SELECT 'FUNCTION' AS kind, 'EXECUTE' AS privilege, proowner AS owner,
         coalesce(proacl, acldefault('f', proowner)) AS acl
  FROM pg_proc WHERE catalog = 'pg_proc'::regclass AND oid = object_id
  UNION ALL
  SELECT 'TABLE', 'SELECT', relowner, relacl FROM pg_class WHERE catalog = 'pg_class'::regclass AND oid = object_id
  UNION ALL
  SELECT 'SCHEMA', 'USAGE', nspowner, nspacl
  FROM pg_namespace WHERE catalog = 'pg_namespace'::regclass AND oid = object_id
  INTO target;
  IF target.kind <> 'SCHEMA' AND target.owner <> engine_owner THEN
    EXECUTE format('ALTER %s %s OWNER TO %s', target.kind, identity, engine_owner::regrole);
  END IF;
  FOR change IN
    SELECT entry.grantee, entry.grantee = ANY (grantees) AS is_entitled
    FROM (SELECT grantee, privilege_type = target.privilege AND NOT is_grantable FROM aclexplode(target.acl)
          UNION ALL SELECT unnest(grantees), NULL) entry(grantee, is_expected)
    WHERE entry.grantee NOT IN (engine_owner, target.owner)
    GROUP BY entry.grantee HAVING (bool_and(entry.is_expected) AND entry.grantee = ANY (grantees)) IS NOT TRUE
  LOOP
    EXECUTE format('REVOKE ALL ON %s %s FROM %s CASCADE', target.kind, identity, _pgrec.format_grantee(change.grantee));
    IF change.is_entitled THEN
      EXECUTE format('GRANT %s ON %s %s TO %s',
                     target.privilege, target.kind, identity, _pgrec.format_grantee(change.grantee));
    END IF;
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION _pgrec.lock_down(catalog regclass, object_id oid)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM _pgrec.set_grantees(catalog, object_id, '{}');
END $$;
