"""Baselines that learn from simulated faults alone, with no model of the network. They share their input."""
