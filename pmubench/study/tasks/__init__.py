"""Frozen studies that anyone can cite: making, exporting and scoring them, and the leaderboard's runs."""
