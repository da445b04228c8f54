"""Metrics, statistics and rankings: predictions in, numbers out."""
