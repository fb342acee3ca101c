IF installed_revision IS NOT DISTINCT FROM {down_revision} THEN
{table_changes}
  installed_revision := {revision};
END IF;
