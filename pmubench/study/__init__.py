"""Feeder x method x locator x seed: the cache, the statistics and the results file."""
