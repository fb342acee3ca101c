"""`pgrec demo`: data for a temporary server, and a psql script that shows the SQL interface on it."""
