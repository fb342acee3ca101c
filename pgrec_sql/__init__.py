"""Deploys pgrec. The recommender itself is the SQL in the sql directory."""

__version__ = "0.2.0"
