"""Feeder x method x locator x conditions x seed: running the cells of a study, and its results file."""
