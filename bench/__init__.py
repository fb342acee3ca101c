"""Benchmarks: pgrec and its baselines, measured in one run on one temporary server."""
