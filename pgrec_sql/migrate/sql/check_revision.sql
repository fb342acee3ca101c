DECLARE
  start_revision constant text := {start_revision};
  expected_checksum constant text := {checksums}::jsonb ->> installed_revision;
BEGIN
  IF coalesce(installed_revision, '') < start_revision THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = format('this script starts from revision %s, but pgrec is %s',
                       start_revision, coalesce('at revision ' || installed_revision, 'not installed')),
      HINT = 'Write the script with pgrec sql and no --from: that one starts from any revision.';
  ELSIF installed ->> 'revision_checksum' <> expected_checksum THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = format('revision %s was applied with checksum %s, but its files now have checksum %s',
                       installed_revision, installed ->> 'revision_checksum', expected_checksum),
      HINT = 'Use a package in which that revision is unchanged, or uninstall pgrec and install it again.';
  END IF;
END;
