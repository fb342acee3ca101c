-- Citus does not know of pgrec's functions on its workers, which depend on the tables and types. The installed release
-- removes them. Without Citus this does nothing.
IF to_regproc('_pgrec.uninstall_workers') IS NOT NULL THEN
  PERFORM _pgrec.uninstall_workers();
ELSIF installed_revision = '0001' THEN
  PERFORM pgrec.leave_workers();
END IF;
