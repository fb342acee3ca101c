IF installed_revision = {revision} THEN
{downgrade}
END IF;
